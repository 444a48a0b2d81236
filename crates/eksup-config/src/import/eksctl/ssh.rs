//! SSH access to nodes. eksctl opens the port for each group, and eksup for all nodes at once.

use serde_json::json;

use super::field::Field;
use super::network::Network;
use super::nodes::Group;
use super::output::{Output, key};

const KEYS: [&str; 3] = ["ssh.publicKeyName", "ssh.publicKeyPath", "ssh.publicKey"];
const ANYWHERE: &str = "0.0.0.0/0";

/// A key turns it on, unless `allow` says otherwise.
pub(super) fn is_allowed(group: &Field<'_>) -> bool {
    let allow = group.at("ssh.allow");
    match allow.is_given() {
        true => allow.peek_flag() == Some(true),
        false => KEYS.iter().any(|one| group.at(one).is_given()),
    }
}

pub(super) fn convert(groups: &[Group<'_>], out: &mut Output, network: &Network) {
    let sources: Vec<_> = groups
        .iter()
        .map(|group| sources(group, out, network))
        .collect();
    let is_shared = sources.windows(2).all(|pair| pair[0] == pair[1]);
    for (group, sources) in groups.iter().zip(sources) {
        let Some(sources) = sources else { continue };
        let field = group.from.at("ssh");
        let obstacle = if sources.is_empty() {
            "the file does not give the VPC's range"
        } else if out.has(&key("cluster.nodeSecurityGroup.id")) {
            "eksup does not change the existing `sharedNodeSecurityGroup`"
        } else if !is_shared {
            "a rule in `cluster.nodeSecurityGroup` would open it on the other groups too"
        } else {
            if sources == [ANYWHERE] {
                out.remark(&field, "port 22 is open to the internet, as with eksctl; narrow it in `cluster.nodeSecurityGroup`");
            }
            let rule = json!({"ports": 22, "from": sources});
            out.put(&field, &key("cluster.nodeSecurityGroup.rules.ssh"), rule);
            continue;
        };
        let reason =
            format!("the nodes have the key, but port 22 stays closed, because {obstacle}");
        for theirs in ["allow", "sourceSecurityGroupIds"] {
            out.leave(&field.at(theirs), &reason);
        }
        if !field.at("allow").is_given() {
            out.draft.note(&field.path, reason);
        }
    }
}

/// Carries the key over, and gives who may connect, if anyone.
fn sources(group: &Group<'_>, out: &mut Output, network: &Network) -> Option<Vec<String>> {
    let (from, allow) = (&group.from, group.from.at("ssh.allow"));
    let (name, groups) = (from.at(KEYS[0]), from.at("ssh.sourceSecurityGroupIds"));
    allow.flag();
    let obstacle = if !is_allowed(from) {
        "SSH is not allowed"
    } else if group.has_template {
        "eksup does not change an existing launch template"
    } else if !name.is_given() {
        "eksup uploads no key, so SSH is off; run `aws ec2 import-key-pair`, and import again with `publicKeyName`"
    } else {
        out.put(&name, &group.to.at("sshKey"), name.text());
        return Some(match (groups.is_given(), group.is_private) {
            (true, _) => groups.texts(),
            (false, true) => network.cidr.iter().cloned().collect(),
            (false, false) => vec![ANYWHERE.to_owned()],
        });
    };
    let allowed = is_allowed(from).then_some(allow);
    for field in allowed
        .into_iter()
        .chain(KEYS.map(|one| from.at(one)))
        .chain([groups])
    {
        out.leave(&field, obstacle);
    }
    None
}
