//! What keeps an app from serving or scaling, before the plan or because of it.

use eksup_config::Config;
use eksup_engine::{Action, Class, Remark, Result, Risk};
use eksup_model::kinds::kube::Object;
use eksup_model::serving::{self, Problem};
use eksup_model::stack::Finding;
use jiff::Timestamp;

use crate::base::error::unchecked;
use crate::run::planning::Planning;
use crate::run::session::Session;

const METRICS_SERVICE: &str = "apiservice.apiregistration.k8s.io/v1beta1.metrics.k8s.io";

pub async fn check(session: &Session, config: &Config, planning: &mut Planning) -> Result<()> {
    let facts = &planning.facts;
    let has_controller = config.load_balancer_controller.enabled
        || config.auto_mode.is_some()
        || (facts.existing.as_ref()).is_some_and(|cluster| cluster.found.has_auto_mode)
        || (facts.workloads.installed.as_ref()).is_some_and(|found| found.controller.is_some());
    let objects = planning.transitions(|_| true);
    for (address, hazard) in serving::hazards(&objects, &planning.facts, has_controller) {
        if let Some(change) = planning.plan.change_mut(&address) {
            // A keeper takes the place of a preview's last Ingress.
            if !(config.is_preview()
                && change.action == Action::Delete
                && hazard.risk == Risk::Outage)
            {
                change.hazards.push(hazard);
            }
        }
    }
    (planning.document.blockers).extend(serving::undeletable(&objects));
    let moves = serving::moves_with_new_pods(&objects, &planning.plan.changes);
    planning.document.blockers.extend(moves);
    let served = note_unserved(session, planning).await;
    unless_denied(planning, "whether the apps serve", served)?;
    let scaled = check_autoscaling(session, config, planning).await;
    unless_denied(planning, "the host's metrics-server", scaled)
}

fn unless_denied(planning: &mut Planning, subject: &str, checked: Result<()>) -> Result<()> {
    match checked {
        Err(fault) if fault.class == Class::Denied => {
            planning.document.warnings.push(unchecked(subject, &fault));
            Ok(())
        }
        other => other,
    }
}

/// What the graph repairs is a change already. The rest is told as not ready.
async fn note_unserved(session: &Session, planning: &mut Planning) -> Result<()> {
    let Some(balancers) = (planning.facts.balancers.as_ref()).filter(|all| !all.is_empty()) else {
        return Ok(());
    };
    let (apps, _) = session.aws.pace().retry(|| session.kube.apps()).await?;
    for app in apps {
        let address = app.route.address();
        let problem = app.judge(balancers, Timestamp::now(), false).problem;
        let is_told = |problem: &Problem| {
            // The Deployment speaks for its pods.
            matches!(problem, Problem::Pods(_))
                || problem.is_drift()
                || planning
                    .plan
                    .unready
                    .iter()
                    .any(|one| one.address == address)
        };
        if let Some(problem) = problem.filter(|problem| !is_told(problem)) {
            let remark = Remark::new(&address, problem.to_string());
            planning.document.unready.push(remark);
        }
    }
    Ok(())
}

/// A cluster's own file brings metrics-server with it. No other can.
async fn check_autoscaling(
    session: &Session,
    config: &Config,
    planning: &mut Planning,
) -> Result<()> {
    if config.has_own_cluster() || !planning.is_all_read() {
        return Ok(());
    }
    let (host, remedy) = match config
        .host
        .as_ref()
        .filter(|_| !session.cluster.is_existing())
    {
        Some(host) => (
            host.clone(),
            format!("add metrics-server to the `addons` of {host}"),
        ),
        None => (
            format!("the cluster {}", session.cluster_name()),
            "have its owner install metrics-server".to_owned(),
        ),
    };
    let autoscalers: Vec<_> = (planning.plan.wanted::<Object>())
        .filter(|one| {
            one.wanted.is("horizontalpodautoscaler") && config.apps.contains_key(one.wanted.name())
        })
        .collect();
    let mut of_charts = planning.facts.workloads.releases.values().flatten();
    let brings_metrics = of_charts.any(|one| one.key() == METRICS_SERVICE)
        || planning
            .plan
            .wanted::<Object>()
            .any(|one| one.wanted.key() == METRICS_SERVICE);
    let has_metrics = || session.kube.has_resource_metrics();
    if autoscalers.is_empty() || brings_metrics || session.aws.pace().retry(has_metrics).await? {
        return Ok(());
    }
    for autoscaler in autoscalers {
        let finding = Finding::new(
            format!(
                "apps.{}.autoscaling: {host} has no metrics-server, so the app would never scale",
                autoscaler.wanted.name()
            ),
            format!("{remedy}, or use `replicas`"),
        );
        // One that exists does no harm, and must not hold up other changes.
        match autoscaler.action {
            Some(Action::Create) => planning.document.blockers.push(finding),
            _ => planning.document.warnings.push(finding),
        }
    }
    Ok(())
}
