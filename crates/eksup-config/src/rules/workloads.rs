//! What apps and jobs share, and what only a job has.

use crate::error::did_you_mean;
use crate::report::Report;
use crate::{Config, Job, Workload};

pub(super) fn check(config: &Config, report: &mut Report) {
    for workload in config.workloads() {
        let (path, app) = (workload.path(), &workload.app);
        parent(config, &workload, report);
        let keys = report.keys(&path);
        let is_misspelt = |key: &String| did_you_mean(key, ["image"]).is_some();
        if app.image.is_empty()
            && !report.given(&format!("{path}.app"))
            && !keys.iter().any(is_misspelt)
        {
            let hint = "add `image`, or `app` to run another app's";
            report.error(&format!("{path}.image"), "`image` is missing", hint);
        }
        if keys.iter().any(|key| key == "role") {
            let why = "`role` comes with a service account of its own";
            report.forbid(&path, &["serviceAccount"], why);
        }
        pod(&workload, report);
        if config.has_own_cluster() {
            node_group(config, &workload, report);
        }
    }
    for (name, own) in &config.jobs {
        job(config, name, own, report);
    }
}

fn parent(config: &Config, workload: &Workload<'_>, report: &mut Report) {
    let Some(parent) = &workload.app.app else {
        return;
    };
    let at = format!("{}.app", workload.path());
    let Some(from) = config.apps.get(parent) else {
        return unknown_app(config, &at, parent, report);
    };
    let (message, hint) = match from.app.as_deref() {
        None => return,
        Some(_) if parent == workload.name => (
            "an app cannot inherit from itself".to_owned(),
            "name another app, or give `image` instead".to_owned(),
        ),
        Some(next) if next == workload.name => (
            format!("`{parent}` and `{next}` inherit from each other"),
            "give one of them an `image` in place of its `app`".to_owned(),
        ),
        Some(next) => (
            format!("`{parent}` itself inherits from `{next}`"),
            "name an app that has no `app` of its own".to_owned(),
        ),
    };
    report.error(&at, message, hint);
}

fn unknown_app(config: &Config, path: &str, name: &str, report: &mut Report) {
    let hint = match did_you_mean(name, config.apps.keys().map(String::as_str)) {
        _ if config.jobs.contains_key(name) => "that is a job; use a key of `apps`".to_owned(),
        guess => guess.unwrap_or_else(|| "use a key of `apps`".to_owned()),
    };
    if !report.is_unreadable(&format!("apps.{name}")) {
        report.error(path, format!("there is no app `{name}`"), hint);
    }
}

fn job(config: &Config, name: &str, job: &Job, report: &mut Report) {
    let path = format!("jobs.{name}");
    if config.apps.contains_key(name) {
        let message = "an app has this name, and its Service would select the job's pods";
        report.error(&path, message, "rename the job");
    }
    if job.before.is_empty() && job.schedule.is_none() {
        let hint = "add `before: [APP]` for a migration, or a `schedule` such as \"0 3 * * *\"";
        report.error(&path, "nothing says when this job runs", hint);
    }
    for app in job
        .before
        .iter()
        .filter(|app| !config.apps.contains_key(*app))
    {
        unknown_app(config, &format!("{path}.before"), app, report);
    }
    if !report.given(&format!("{path}.schedule")) {
        report.forbid(&path, &["timeZone"], "the job has no `schedule`");
    }
    if job.timeout.is_some_and(|timeout| timeout.0 == 0) {
        let hint = "give it time, or remove `timeout`";
        report.error(&format!("{path}.timeout"), "it cannot be zero", hint);
    }
}

/// What only shows once the inherited `pod` is merged in.
fn pod(workload: &Workload<'_>, report: &mut Report) {
    let (Some(spec), name) = (workload.app.pod.get("spec"), workload.name) else {
        return;
    };
    let at = format!("{}.pod", workload.path());
    let mut names = vec![name];
    for list in ["containers", "initContainers"] {
        for container in spec[list].as_array().into_iter().flatten() {
            let own = container["name"].as_str().unwrap_or_default();
            if list == "containers" && own == name {
                continue;
            }
            if own.is_empty() || names.contains(&own) {
                let message = format!("each of `{list}` needs a name that no other container has");
                report.error(&at, message, "give it another `name`");
            } else if container["image"].is_null() {
                let hint =
                    format!("add its `image`, or name it `{name}` to change the main container");
                report.error(&at, format!("the container `{own}` has no image"), hint);
            }
            names.push(own);
        }
    }
    let allowed: &[&str] = match workload.section {
        "jobs" => &["Never", "OnFailure"],
        _ => &["Always"],
    };
    if spec["restartPolicy"]
        .as_str()
        .is_some_and(|policy| !allowed.contains(&policy))
    {
        let message = "Kubernetes does not allow this `restartPolicy` here";
        report.error(&at, message, format!("use {}", allowed.join(" or ")));
    }
}

fn node_group(config: &Config, workload: &Workload<'_>, report: &mut Report) {
    let at = format!("{}.nodeGroup", workload.path());
    let Some(name) = workload
        .app
        .node_group
        .as_ref()
        .filter(|_| report.given(&at))
    else {
        return;
    };
    if ["nodeGroups", "karpenter", "autoMode"]
        .iter()
        .any(|key| report.is_unreadable(key))
    {
        return;
    }
    let pools = || {
        config
            .karpenter
            .iter()
            .flat_map(|own| own.node_pools.keys())
            .chain(
                config
                    .auto_mode
                    .iter()
                    .flat_map(|own| own.node_pools.keys()),
            )
    };
    match (
        config.node_groups.get(name),
        pools().any(|pool| pool == name) || config.auto_mode.iter().any(|own| own.has_pool(name)),
    ) {
        (None, true) => {}
        (Some(_), true) => {
            let message = format!("both a node group and a NodePool are called `{name}`");
            report.error(&at, message, "rename one");
        }
        (Some(group), false) => {
            let boots_itself = group.launch_template.is_some() || group.user_data.custom.is_some();
            if boots_itself && (!group.is_managed() || group.ami.is_some()) {
                let message = format!(
                    "eksup cannot label the nodes of `{name}`, whose user data is not its own"
                );
                let hint = "label them there, and set `nodeSelector` and `tolerations` under `pod`";
                report.error(&at, message, hint);
            }
        }
        (None, false) => {
            let known = config.node_groups.keys().chain(pools());
            let hint = did_you_mean(name, known.map(String::as_str));
            let any =
                "use a key of `nodeGroups`, or of the `nodePools` of `karpenter` or `autoMode`";
            let message = format!("there is no node group `{name}`");
            report.error(&at, message, hint.unwrap_or_else(|| any.to_owned()));
        }
    }
}
