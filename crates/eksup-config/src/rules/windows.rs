//! What Windows nodes cannot do, and what they need of the rest of the file.

use crate::report::Report;
use crate::resolve::is_used_on_windows;
use crate::{Config, Identity, IpFamily, NodeGroup, UserDataPart, Volume};

pub(super) fn check(config: &Config, report: &mut Report) {
    let groups = || {
        config
            .node_groups
            .iter()
            .filter(|(_, one)| one.is_windows())
    };
    for (name, group) in groups() {
        let path = format!("nodeGroups.{name}");
        network(config, &path, report);
        role(config, &path, group, report);
        user_data(&path, group, report);
        if group.efa {
            let message = "EKS's Windows images have no EFA driver";
            report.error(&format!("{path}.efa"), message, "remove `efa`");
        }
        let least = Volume::WINDOWS_SIZE;
        if group.ami.is_none() && group.disk.size.is_some_and(|size| size < least) {
            report.error(
                &format!("{path}.disk.size"),
                format!("EKS's Windows images need {least} GiB"),
                format!("use {least} or more"),
            );
        }
    }
    if groups().next().is_none() {
        return;
    }
    for (key, account) in &config.service_accounts {
        if account.identity == Identity::PodIdentity && is_used_on_windows(config, key) {
            let at = format!("serviceAccounts.{key}.identity");
            report.error(&at, "Windows has no Pod Identity", "use `irsa`");
        }
    }
    if config.addons.contains_key("vpc-cni") && !config.cni().is_on(&["enableWindowsIpam"]) {
        report.error(
            "addons.vpc-cni.configuration.enableWindowsIpam",
            "without it, pods on Windows nodes get no address",
            "remove it, and eksup turns it on",
        );
    }
}

fn network(config: &Config, path: &str, report: &mut Report) {
    let (feature, key) = if config.network.ip_family == IpFamily::Ipv6 {
        ("IPv6", "`network.ipFamily`")
    } else if config.cni().mode().custom_networking {
        (
            "custom networking",
            "`network.podCidr` and `network.podSubnets`",
        )
    } else if config.auto_mode.is_some() {
        ("Auto Mode", "`autoMode`")
    } else {
        return;
    };
    report.error(
        &format!("{path}.amiType"),
        format!("EKS has no Windows nodes with {feature}"),
        format!("use a Linux image, or do without {key}"),
    );
}

/// A role has one access entry, which is either for Linux or for Windows.
fn role(config: &Config, path: &str, group: &NodeGroup, report: &mut Report) {
    let groups = config.node_groups.values().filter(|one| !one.is_windows());
    let karpenter = config.karpenter.iter().map(|one| &one.node_role);
    let mut of_linux = groups.map(|one| &one.role).chain(karpenter);
    if group.role.arn.is_some() && of_linux.any(|role| role.arn == group.role.arn) {
        report.error(
            &format!("{path}.role"),
            "Linux nodes have this role too, and EKS admits a role for one system only",
            "give the Windows group a role of its own",
        );
    }
}

fn user_data(path: &str, group: &NodeGroup, report: &mut Report) {
    let data = &group.user_data;
    if group.has_eks_image() && data.custom.is_none() {
        report.forbid(
            path,
            &["kubelet", "userData.after"],
            "EKS starts a managed Windows node itself, after all other commands, so this needs `type: selfManaged`",
        );
    }
    for (key, parts) in [("before", &data.before), ("after", &data.after)] {
        for (index, part) in parts.iter().enumerate() {
            let at = format!("{path}.userData.{key}.{index}");
            if part.content_type != UserDataPart::default().content_type {
                report.forbid(&at, &["contentType"], "Windows takes only PowerShell");
            }
            if part.content.to_ascii_lowercase().contains("powershell>") {
                let message = "eksup puts all commands in one <powershell> element";
                report.error(&at, message, "remove the tags, or use `userData.custom`");
            }
        }
    }
}
