//! The network plugin, without which nodes join but never turn Ready.

use super::observations::{CNI, CNI_ADDON, Observations, Pool, PoolKind, SYSTEM_NAMESPACE};
use super::pod_role::ServiceAccount;
use super::report::{Checked, Diagnosis, Link};
use super::{access, reach};

pub(super) fn check(observed: &Observations, pool: &Pool, diagnosis: &mut Diagnosis) {
    if pool.kind != PoolKind::Fargate {
        diagnosis.record(Link::Cni, &pool.label(), plugin(observed, pool));
    }
}

fn plugin(observed: &Observations, pool: &Pool) -> Checked {
    let addon = observed.infrastructure.addon(CNI_ADDON);
    let workloads = observed.kubernetes.workloads.get();
    let daemons = workloads
        .clone()
        .map(|all| all.iter().find(|each| each.is_system(CNI)));
    match &daemons {
        Ok(None) => return another_plugin(observed),
        // Cilium's way to turn it off is a selector that no node matches.
        Ok(Some(daemons)) if daemons.desired == 0 && has_ready_instance(observed)? => {
            return another_plugin(observed);
        }
        _ => {}
    }

    let account = ServiceAccount {
        observed,
        link: Link::Cni,
        namespace: SYSTEM_NAMESPACE,
        name: CNI,
    };
    let role = if let Some(association) = account.association()? {
        reach::unless_only_unseen(reach::services(observed, pool, &["eks-auth"]))?;
        account.through_pod_identity(association)?
    } else {
        let annotated = match (addon.and_then(|addon| addon.role.as_ref()), &daemons) {
            (Some(role), _) => Some(role),
            (None, Ok(daemons)) => daemons.and_then(|daemons| daemons.annotated_role.as_ref()),
            (None, Err(_)) if addon.is_some() => None,
            (None, Err(unread)) => return Err(unread.clone()),
        };
        match annotated {
            Some(arn) => {
                reach::unless_only_unseen(reach::services(observed, pool, &["sts"]))?;
                account.through_web_identity(arn)?
            }
            None => access::role_of(observed, pool)?,
        }
    };
    let Some(role) = role else {
        return Ok("the VPC CNI's role is another account's, and was not traced".to_owned());
    };
    let (action, grant) = if observed.cluster.is_ipv6 {
        (
            "ec2:AssignIpv6Addresses",
            "a policy with the VPC CNI's IPv6 permissions",
        )
    } else {
        ("ec2:AssignPrivateIpAddresses", "AmazonEKS_CNI_Policy")
    };
    role.require(Link::Cni, &[action, "ec2:DescribeNetworkInterfaces"], grant)?;
    Ok(format!(
        "the VPC CNI may assign addresses as role {}",
        role.name()
    ))
}

fn has_ready_instance(observed: &Observations) -> Checked<bool> {
    let nodes = observed.kubernetes.nodes.get()?;
    Ok(nodes
        .iter()
        .any(|node| node.instance.is_some() && !node.is_auto_mode && node.problem.is_none()))
}

fn another_plugin(observed: &Observations) -> Checked {
    let workloads = observed.kubernetes.workloads.get()?;
    let is_plugin = |name: &str| {
        ["cilium", "calico", "flannel", "antrea"]
            .iter()
            .any(|each| name.contains(each))
    };
    if has_ready_instance(observed)? || workloads.iter().any(|each| is_plugin(&each.name)) {
        return Ok("the VPC CNI does not run; another network plugin is not traced".to_owned());
    }
    Err(Link::Cni.broken(
        format!("no network plugin is installed: {SYSTEM_NAMESPACE} has no DaemonSet {CNI}"),
        format!("install the add-on {CNI_ADDON}"),
    ))
}
