//! A node group's image, and what its nodes run when they boot.

use serde_json::{Value, json};

use super::cluster::{Cluster, OF_RETIRED_VERSION};
use super::field::Field;
use super::nodes::Group;
use super::output::Output;
use crate::{AmiType, Os};

pub(super) fn convert(group: &Group<'_>, out: &mut Output, cluster: &Cluster) {
    let (from, to) = (&group.from, &group.to);
    let (family, ami, release) = (
        from.at("amiFamily"),
        from.at("ami"),
        from.at("releaseVersion"),
    );
    let has_own_image = !ami.accept(&["auto", "auto-ssm", "static"]) && ami.is_given();
    let bootstrap = from.at("overrideBootstrapCommand");
    let is_node_config = (bootstrap.peek()).is_some_and(|text| text.contains("NodeConfig"));
    // Files from before AL2023 name no family.
    let is_al2 = family.accept(&["AmazonLinux2"])
        || (!family.is_given() && bootstrap.is_given() && !is_node_config);
    let ami_type = match is_al2 {
        true => amazon_linux_2(group, out, cluster, has_own_image),
        false => ami_type(group, out),
    };
    let os = ami_type.parse().map_or(Os::Al2023, AmiType::os);
    let is_replaced = is_al2 && os != Os::Al2;
    out.put(&family, &to.at("amiType"), ami_type);
    if is_replaced {
        out.leave(&release, "it is a release of Amazon Linux 2");
    } else if cluster.is_retired {
        out.leave(&release, OF_RETIRED_VERSION);
    } else {
        out.put(&release, &to.at("releaseVersion"), release.text());
    }
    if os == Os::Windows {
        out.remark(
            &family,
            "eksup taints Windows nodes with os=windows:NoSchedule, which their pods must tolerate",
        );
    }
    if hardware(group, out).1 && os != Os::Bottlerocket {
        out.remark(
            from,
            "eksctl would install a device plugin for its accelerators; add that under `charts`",
        );
    }
    if group.has_template {
        return;
    }
    if has_own_image && is_replaced {
        out.leave(
            &ami,
            "eksup cannot join an Amazon Linux 2 image of your own, so the group has AL2023",
        );
    } else if has_own_image && cluster.is_retired {
        out.leave(&ami, OF_RETIRED_VERSION);
    } else if has_own_image {
        out.copy(&ami, &to.at("ami"));
    }
    scripts(group, out, os);
    match is_node_config && os == Os::Al2023 {
        true => {
            let part = json!({"content": verbatim(&bootstrap, out), "contentType": "application/node.eks.aws"});
            out.put(&bootstrap, &to.at("userData.after"), vec![part]);
        }
        false => out.leave(
            &bootstrap,
            "eksup joins nodes itself; move any options to the group's `kubelet`",
        ),
    }
    kubelet(group, out);
    bottlerocket(group, out, os);
}

/// Whether the group's first instance type has an Arm processor, and whether it has an accelerator.
fn hardware(group: &Group<'_>, out: &Output) -> (bool, bool) {
    let first = out
        .get(&group.to.at("instanceTypes.0"))
        .and_then(Value::as_str);
    let family = first
        .and_then(|name| name.split('.').next())
        .unwrap_or_default();
    let (series, options) = family
        .split_once(|c: char| c.is_ascii_digit())
        .unwrap_or_default();
    (
        family == "a1" || options.starts_with('g'),
        ["g", "gr", "p", "inf", "trn"].contains(&series),
    )
}

fn amazon_linux_2(
    group: &Group<'_>,
    out: &mut Output,
    cluster: &Cluster,
    has_own_image: bool,
) -> String {
    let is_offered = cluster.version.is_some_and(|version| version.minor <= 32);
    if is_offered && group.is_managed && !has_own_image {
        return match hardware(group, out) {
            (true, _) => "AL2_ARM_64",
            (false, true) => "AL2_x86_64_GPU",
            (false, false) => "AL2_x86_64",
        }
        .to_owned();
    }
    let reason = "Amazon Linux 2 has ended, and works only in a managed group with EKS's own image on \
                  Kubernetes 1.32 or earlier, so the group has AL2023";
    out.leave(&group.from.at("amiFamily"), reason);
    "AL2023".to_owned()
}

fn ami_type(group: &Group<'_>, out: &mut Output) -> String {
    let field = group.from.at("amiFamily");
    let family = field.peek().unwrap_or("AmazonLinux2023").to_lowercase();
    let ubuntu = |year| {
        format!(
            "UBUNTU_{}",
            if family.ends_with(year) { year } else { "2404" }
        )
    };
    let (ours, is_same) = match family.as_str() {
        "amazonlinux2023" => ("AL2023".to_owned(), true),
        "bottlerocket" => ("BOTTLEROCKET".to_owned(), true),
        "bottlerocketfips" => {
            let (is_arm, has_gpu) = hardware(group, out);
            let processor = if is_arm { "ARM_64" } else { "x86_64" };
            (
                format!(
                    "BOTTLEROCKET_{processor}{}_FIPS",
                    if has_gpu { "_NVIDIA" } else { "" }
                ),
                true,
            )
        }
        "ubuntu2204" | "ubuntu2404" => (ubuntu("2204"), true),
        name if name.starts_with("ubuntu") => (ubuntu("2204"), false),
        name if name.starts_with("windowsserver") => {
            let year = ["2019", "2022", "2025"]
                .into_iter()
                .find(|year| name.contains(year));
            let edition = if name.contains("full") {
                "FULL"
            } else {
                "CORE"
            };
            (
                format!("WINDOWS_{edition}_{}_x86_64", year.unwrap_or("2022")),
                year.is_some(),
            )
        }
        _ if field.has_variables() => return "AL2023".to_owned(),
        _ => ("AL2023".to_owned(), false),
    };
    field.take();
    if !is_same {
        out.leave(
            &field,
            format!("eksup has no such family of images, so the group has {ours}"),
        );
    }
    ours
}

/// Text for the user data, in which `$` belongs to the node's shell.
fn verbatim(field: &Field<'_>, out: &mut Output) -> Option<String> {
    let text = field.peek()?;
    field.take();
    if field.has_variables() && field.is_in_template() {
        out.remark(
            field,
            "eksup expands no variables in user data, so the node sees them as they are written",
        );
    }
    Some(text.to_owned())
}

fn scripts(group: &Group<'_>, out: &mut Output, os: Os) {
    let commands = group.from.at("preBootstrapCommands");
    let start = if os == Os::Windows {
        ""
    } else {
        "#!/bin/bash\n"
    };
    let parts: Vec<_> = (commands.items().iter())
        .filter_map(|command| verbatim(command, out))
        .map(|text| match text.starts_with("#!") {
            true => json!({"content": text}),
            false => json!({"content": format!("{start}{text}")}),
        })
        .collect();
    out.put(
        &commands,
        &group.to.at("userData.before"),
        (!parts.is_empty()).then_some(parts),
    );
}

fn kubelet(group: &Group<'_>, out: &mut Output) {
    let (from, to) = (&group.from, group.to.at("kubelet"));
    from.at("containerRuntime").accept(&["containerd"]);
    let (pods, config, dns) = (
        from.at("maxPodsPerNode"),
        from.at("kubeletExtraConfig"),
        from.at("clusterDNS"),
    );
    for field in [&config, &dns, &pods] {
        out.trace(field, &to);
    }
    if !pods.accept(&["0"]) {
        out.copy(&pods, &to.at("maxPods"));
    }
    let document = config.document();
    config.keep_variables(&json!(document).to_string());
    out.put(&config, &to.at("config"), document);
    out.copy_list(&dns, &to.at("clusterDns"));
    if dns.is_given() {
        out.remark(&dns, "pods ask the cluster's own DNS server first, unless you list its address after this one");
    }
}

fn bottlerocket(group: &Group<'_>, out: &mut Output, os: Os) {
    let field = group.from.at("bottlerocket");
    if os != Os::Bottlerocket {
        return out.leave(&field, "the group does not run Bottlerocket");
    }
    let mut settings = field.at("settings").document().unwrap_or(json!({}));
    let admin = field.at("enableAdminContainer").flag();
    let admin = admin.or(super::ssh::is_allowed(&group.from).then_some(true));
    if let Some(enabled) = admin {
        *crate::import::slot(&mut settings, &["host-containers", "admin", "enabled"]) =
            enabled.into();
    }
    if settings == json!({}) {
        return;
    }
    match toml::to_string(&json!({"settings": settings})) {
        Ok(text) => {
            if text.contains("${") && field.is_in_template() {
                out.remark(&field, "eksup expands no variables in user data");
            }
            out.put(&field, &group.to.at("userData.settings"), text);
        }
        Err(_) => out.leave(
            &field,
            "its settings hold a value that TOML does not have, such as null",
        ),
    }
}
