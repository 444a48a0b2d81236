//! What becomes of a part that eksup's rules refuse. It is left out only where that gives nobody
//! more access and moves nothing to another network. Otherwise the conversion fails.

use std::collections::BTreeMap;

use super::output::Output;
use crate::ConfigError;
use crate::error::Problem;

/// Each round leaves something out. More than a few are needed only past the loader's error limit.
const MAX_ROUNDS: usize = 50;

pub(super) fn repair(out: &mut Output) {
    for round in 1..=MAX_ROUNDS {
        let errors = out.draft.errors();
        // Ordered so that a list's later items go first, and the others keep their positions.
        let mut parts = BTreeMap::new();
        for error in errors.iter().filter(|_| round < MAX_ROUNDS) {
            let keys = out.draft.keys_of(&error.path);
            if let Some(count) = dispensable(out, &keys) {
                let order: Vec<_> = (keys[..count].iter())
                    .map(|key| (key.len(), key.clone()))
                    .collect();
                parts.entry(order).or_insert((keys, count, error));
            }
        }
        if parts.is_empty() {
            return errors.iter().for_each(|error| fail(out, error));
        }
        for (keys, count, error) in parts.values() {
            let (part, cause) = (out.source_of(&keys[..*count]).0, out.source_of(keys).0);
            let subject = match keys[count - 1].parse::<usize>() {
                Ok(_) => "an item of it".to_owned(),
                Err(_) if cause == part => "it".to_owned(),
                Err(_) => format!(
                    "`{}`",
                    cause.trim_start_matches(&part).trim_start_matches('.')
                ),
            };
            let ConfigError { message, hint, .. } = error;
            (out.draft).note(part, format!("eksup refuses {subject}: {message} ({hint})"));
        }
        for (keys, count, _) in parts.values().rev() {
            out.draft.remove(&keys[..*count]);
        }
    }
}

fn fail(out: &mut Output, error: &ConfigError) {
    let (key, origin) = out.source_of(&out.draft.keys_of(&error.path));
    let message = match key == error.path {
        true => error.message.clone(),
        false => format!("{} (as `{}` in eksup)", error.message, error.path),
    };
    (out.problems).push(Problem::new(&origin, &key, message, &error.hint));
}

/// How many of `keys` name the part that may be left out, if any may.
fn dispensable(out: &Output, keys: &[String]) -> Option<usize> {
    let words: Vec<_> = keys.iter().map(String::as_str).collect();
    let role = words
        .iter()
        .skip(2)
        .position(|word| *word == "role")
        .map(|at| at + 2);
    if let Some(at) = role.filter(|_| words[0] != "tags") {
        let allows = || {
            let effect = [&keys[..at + 3], &["effect".to_owned()]].concat();
            out.draft
                .get(&effect)
                .is_some_and(|effect| effect == "Allow")
        };
        match words[at + 1..] {
            ["policies", _] | ["name"] | ["statements", _, "sid"] => return Some(words.len()),
            ["statements", _, ..] if allows() => return Some(at + 3),
            _ => {}
        }
    }
    match words[..] {
        ["tags", ..] => Some(words.len().min(2)),
        ["network", "endpoints", _] => Some(3),
        ["cluster", "logs", "types", _] => Some(4),
        ["cluster", "logs", "retentionDays"] => Some(3),
        [
            "cluster",
            "version" | "upgradePolicy" | "zonalShift" | "tier" | "logs",
            ..,
        ] => Some(2),
        [
            "cluster",
            "securityGroup" | "nodeSecurityGroup",
            "rules",
            _,
            ..,
        ] => Some(4),
        ["access", "admins" | "entries" | "identityProviders", _, ..] => Some(3),
        ["access", "awsAuth", _, _, ..] => Some(4),
        [
            "addons",
            _,
            "version" | "configuration" | "resolveConflicts",
            ..,
        ] => Some(3),
        ["addons", "vpc-cni", _, ..] => None,
        ["addons" | "serviceAccounts" | "fargateProfiles", _, ..] => Some(2),
        ["karpenter", ..] => Some(1),
        ["nodeGroups", _, ref rest @ ..] => of_group(rest).map(|count| count + 2),
        _ => None,
    }
}

fn of_group(words: &[&str]) -> Option<usize> {
    match words {
        ["disk"] | ["autoScaling", "instanceProfile"] => None,
        [
            "volumes" | "taints" | "labels" | "tags" | "securityGroups",
            ..,
        ] => Some(words.len().min(2)),
        [
            "disk" | "autoScaling" | "kubelet" | "userData" | "update" | "cpu",
            ..,
        ] => Some(words.len()),
        [
            "ami" | "releaseVersion" | "zones" | "sshKey" | "efa" | "placement",
            ..,
        ]
        | ["nodeRepair" | "monitoring" | "ebsOptimized" | "enclave"] => Some(1),
        _ => None,
    }
}
