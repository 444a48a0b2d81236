//! Cluster Autoscaler holds a copy of the scheduler, so each of its minors is for that of Kubernetes.

use eksup_config::AUTOSCALER_IMAGE;

use crate::stack::Blueprint;
use crate::{Environment, Partition};

/// For each minor, the newest patch that is known.
const PATCHES: [(&str, u32); 7] = [
    ("1.30", 7),
    ("1.31", 5),
    ("1.32", 7),
    ("1.33", 6),
    ("1.34", 5),
    ("1.35", 2),
    ("1.36", 1),
];

/// The file's image, with the tag for the Kubernetes version `minor` unless it has one.
pub(super) fn choose(out: &mut Blueprint, env: &Environment, image: &str, minor: &str) -> String {
    if env.partition() == Partition::China && image == AUTOSCALER_IMAGE {
        out.warn(
            "nodes in China may be unable to pull Cluster Autoscaler from registry.k8s.io",
            "copy the image to ECR in this region, and name it in clusterAutoscaler.image",
        );
    }
    let last = image.rsplit('/').next().unwrap_or_default();
    if let Some((_, tag)) = last.split_once(':') {
        if tag.starts_with("v1.") && !tag.starts_with(&format!("v{minor}.")) {
            out.warn(
                format!("clusterAutoscaler.image has the tag {tag}, and the cluster runs Kubernetes {minor}"),
                "leave the tag out, so that it follows the cluster, or name a release of the same minor",
            );
        }
        return image.to_owned();
    }
    let known = PATCHES.iter().find(|(own, _)| *own == minor);
    if known.is_none() {
        out.warn(
            format!("this eksup knows no release of Cluster Autoscaler for Kubernetes {minor}, and takes v{minor}.0"),
            "if that is not published yet, name an image with a tag in clusterAutoscaler.image",
        );
    }
    format!("{image}:v{minor}.{}", known.map_or(0, |(_, patch)| *patch))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_without_a_tag_follows_the_cluster() {
        let env = Environment {
            name: "shop".to_owned(),
            region: "us-east-1".to_owned(),
            account: "111122223333".to_owned(),
            cluster: None,
        };
        for (image, minor, chosen, warnings) in [
            ("mirror:5000/ca", "1.35", "mirror:5000/ca:v1.35.2", 0),
            ("mirror/ca", "1.99", "mirror/ca:v1.99.0", 1),
            ("mirror/ca:v1.35.0", "1.35", "mirror/ca:v1.35.0", 0),
            ("mirror/ca:v1.35.0", "1.36", "mirror/ca:v1.35.0", 1),
            ("mirror/ca@sha256:00", "1.36", "mirror/ca@sha256:00", 0),
        ] {
            let mut out = Blueprint::default();
            assert_eq!(choose(&mut out, &env, image, minor), chosen);
            assert_eq!(out.warnings.len(), warnings, "{image} on {minor}");
        }
    }
}
