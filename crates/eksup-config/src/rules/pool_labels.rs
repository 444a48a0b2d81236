//! The labels of a NodePool. Karpenter puts them on a node itself, so its CRD's rules hold, and not
//! the kubelet's.

use crate::NodePool;
use crate::report::Report;

const MOST_LABELS: usize = 100;
/// Each has another value on every node, or in every pool.
const RESTRICTED: [&str; 2] = ["karpenter.sh/nodepool", "kubernetes.io/hostname"];
/// Karpenter's own domains, each with the names that a pool may set in it.
const DOMAINS: [(&str, &str); 2] = [
    ("karpenter.sh", "capacity-type"),
    (
        "karpenter.k8s.aws",
        "capacity-reservation-id capacity-reservation-interruptible capacity-reservation-type \
         ec2nodeclass instance-accelerator-count instance-accelerator-manufacturer \
         instance-accelerator-name instance-capability-flex instance-category instance-cpu \
         instance-cpu-manufacturer instance-cpu-sustained-clock-speed-mhz instance-ebs-bandwidth \
         instance-encryption-in-transit-supported instance-family instance-generation \
         instance-gpu-count instance-gpu-manufacturer instance-gpu-memory instance-gpu-name \
         instance-hypervisor instance-local-nvme instance-memory instance-network-bandwidth \
         instance-size instance-tenancy nitro-sandbox placement-group-id placement-group-partition",
    ),
];

/// `knows_domains` is false for another release of Karpenter, which may know other names in them.
pub(super) fn check(path: &str, pool: &NodePool, knows_domains: bool, report: &mut Report) {
    let at = format!("{path}.labels");
    if pool.labels.len() > MOST_LABELS {
        let message = format!("a NodePool has at most {MOST_LABELS} labels");
        report.error(&at, message, "remove some");
    }
    for (at, key) in keys(path, pool) {
        if let Some(message) = refusal(key, knows_domains) {
            report.error(&at, message, "use a plain key, or your own domain");
        }
    }
}

/// Each label that the pool sets or requires, with its path.
pub(super) fn keys<'a>(path: &str, pool: &'a NodePool) -> Vec<(String, &'a str)> {
    let at = format!("{path}.labels");
    let mut keys: Vec<_> = (pool
        .labels
        .keys()
        .map(|key| (format!("{at}.{key}"), &**key)))
    .collect();
    if let Some(template) = pool.spec.get("template") {
        let at = format!("{path}.spec.template");
        let labels = template["metadata"]["labels"].as_object().into_iter();
        let labels = labels.flatten().filter(|(_, value)| !value.is_null());
        keys.extend(labels.map(|(key, _)| (format!("{at}.metadata.labels.{key}"), &**key)));
        let requirements = template["spec"]["requirements"].as_array().into_iter();
        keys.extend(
            requirements
                .flatten()
                .enumerate()
                .filter_map(|(index, one)| {
                    let at = format!("{at}.spec.requirements.{index}.key");
                    Some((at, one["key"].as_str()?))
                }),
        );
    }
    keys
}

fn refusal(key: &str, knows_domains: bool) -> Option<String> {
    if RESTRICTED.contains(&key) {
        return Some(format!("Karpenter restricts the label `{key}`"));
    }
    let (domain, name) = key.split_once('/').unwrap_or((key, ""));
    let (own, names) = DOMAINS.into_iter().find(|(own, _)| domain.ends_with(own))?;
    let may_be_newer = !knows_domains && own == "karpenter.k8s.aws";
    let is_allowed = domain == own && (may_be_newer || names.split(' ').any(|one| one == name));
    (!is_allowed).then(|| format!("Karpenter restricts labels in `{own}` to those that it defines"))
}
