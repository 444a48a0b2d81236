//! Rules across keys: all that AWS would refuse late, or that would leave nodes unable to join or
//! pods unable to run, as far as that shows without calling AWS.

mod access;
mod apps;
mod auto_mode;
mod auto_scaling;
mod cluster;
mod cluster_autoscaler;
mod dns;
mod env;
mod existing_cluster;
mod flow_logs;
mod iam;
mod instance;
mod load_balancers;
mod network;
mod nodes;
mod omissions;
mod pods;
mod pool_labels;
mod reach;
mod tags;
mod windows;
mod workloads;

use std::collections::HashSet;
use std::hash::Hash;

use crate::read::PREVIEW_CHANGES;
use crate::report::Report;
use crate::{Config, Identity};

const PREVIEW_KEYS: [&str; 9] = [
    "version", "name", "region", "account", "project", "protect", "host", "previews", "drift",
];

pub(crate) fn check(config: &Config, report: &mut Report) {
    region(config, report);
    tags::check(config, report);
    apps::check(config, report);
    env::check(config, report);
    workloads::check(config, report);
    load_balancers::check(config, report);
    dns::check(config, report);
    arns(config, report);
    if config.is_preview() || report.is_unreadable("host") {
        return preview(config, report);
    }
    if report.given("cluster.existing") {
        return existing_cluster::check(config, report);
    }
    network::check(config, report);
    reach::check(config, report);
    cluster::check(config, report);
    iam::check(config, report);
    access::check(config, report);
    nodes::check(config, report);
    omissions::check(config, report);
    auto_mode::check(config, report);
    cluster_autoscaler::check(config, report);
    pods::check(config, report);
    windows::check(config, report);
    flow_logs::check(config, report);
}

fn preview(config: &Config, report: &mut Report) {
    let keys = report.keys("");
    let foreign: Vec<_> = keys
        .iter()
        .map(String::as_str)
        .filter(|key| !PREVIEW_KEYS.contains(key) && !PREVIEW_CHANGES.contains(key))
        .collect();
    report.forbid(
        "",
        &foreign,
        "an environment with a `host` holds only apps, jobs and their roles",
    );
    iam::check(config, report);
    if config.host.as_ref() == Some(&config.name) {
        report.error(
            "host",
            "an environment cannot be its own host",
            "pass --name, or change `name`",
        );
    }
    if config.name == "default" || config.name.starts_with("kube-") {
        let message = "a preview's name is its namespace, and this one is Kubernetes's own";
        report.error("name", message, "choose another name");
    }
    for workload in config.workloads() {
        let path = workload.path();
        if workload.app.namespace != config.name {
            report.forbid(
                &path,
                &["namespace"],
                "a preview's apps are in the preview's own namespace",
            );
        }
        // One that `--on` made follows its app, to stay behind what guards that load balancer.
        if config.derivation.is_none() {
            report.forbid(
                &path,
                &["group"],
                "a preview's apps share the host's load balancer",
            );
        }
    }
    for (key, account) in &config.service_accounts {
        let path = format!("serviceAccounts.{key}");
        if account.namespace != config.name {
            report.forbid(
                &path,
                &["namespace"],
                "a preview's service accounts are in the preview's own namespace",
            );
        }
        if account.identity != Identity::Irsa {
            report.forbid(
                &path,
                &["identity"],
                "a preview's pods assume their role through IRSA",
            );
        }
    }
}

fn region(config: &Config, report: &mut Report) {
    if let Some(region) = &config.region
        && let Err(expected) = crate::check_region(region)
    {
        let message = format!("eksup cannot use the region {region}");
        report.error("region", message, format!("give {expected}"));
    }
}

/// ARNs must be in the environment's partition, and keys and certificates in its region.
fn arns(config: &Config, report: &mut Report) {
    let Some(region) = &config.region else {
        return;
    };
    let partition = match region.split('-').collect::<Vec<_>>()[..] {
        ["cn", ..] => "aws-cn",
        ["us", "gov", ..] => "aws-us-gov",
        [area, _, _] if area.len() == 2 => "aws",
        _ => return,
    };
    for (path, arn) in std::mem::take(&mut report.arns) {
        let parts: Vec<_> = arn.split(':').collect();
        match parts[..] {
            [_, other, ..] if other != partition && !other.contains('*') => {
                let message = format!("{region} is in the partition `{partition}`, not `{other}`");
                report.error(
                    &path,
                    message,
                    format!("start the ARN with `arn:{partition}:`"),
                );
            }
            [_, _, "kms" | "acm", other, ..]
                if other != region && !path.contains(".statements.") =>
            {
                report.error(
                    &path,
                    format!("it is in {other}"),
                    format!("use one in {region}"),
                );
            }
            _ => {}
        }
    }
}

/// Reports each item of the list at `path` that repeats an earlier one.
fn unique<T: Eq + Hash>(report: &mut Report, path: &str, items: impl IntoIterator<Item = T>) {
    let mut seen = HashSet::new();
    for (index, item) in items.into_iter().enumerate() {
        if !seen.insert(item) {
            report.error(
                &format!("{path}.{index}"),
                "it is listed twice",
                "remove one",
            );
        }
    }
}

const PLAIN_URL: &str = "Helm ignores `version` for a chart at a plain URL";

fn is_plain_url(chart: &str) -> bool {
    chart.contains("://") && !chart.starts_with("oci://")
}

/// Reports a path in the file that leads nowhere.
fn exists(config: &Config, report: &mut Report, path: &str, file: &str, hint: &str) {
    let full = config.base_dir.join(file);
    if file.is_empty() || !full.exists() {
        report.error(path, format!("`{}` does not exist", full.display()), hint);
    }
}
