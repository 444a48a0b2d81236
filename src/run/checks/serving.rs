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

pub async fn check(session: &Session, config: &Config, planning: &mut Planning) -> Result<()> {
    let has_controller = config.load_balancer_controller.enabled || config.auto_mode.is_some();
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

/// A cluster's own file brings metrics-server with it. A preview's cannot.
async fn check_autoscaling(
    session: &Session,
    config: &Config,
    planning: &mut Planning,
) -> Result<()> {
    let Some(host) = config.host.as_ref().filter(|_| planning.is_all_read()) else {
        return Ok(());
    };
    let autoscalers: Vec<_> = (planning.plan.wanted::<Object>())
        .filter(|one| one.wanted.is("horizontalpodautoscaler"))
        .collect();
    let has_metrics = || session.kube.has_resource_metrics();
    if autoscalers.is_empty() || session.aws.pace().retry(has_metrics).await? {
        return Ok(());
    }
    for autoscaler in autoscalers {
        let finding = Finding::new(
            format!(
                "apps.{}.autoscaling: {host} has no metrics-server, so the app would never scale",
                autoscaler.wanted.name()
            ),
            format!("add metrics-server to the `addons` of {host}, or use `replicas`"),
        );
        // One that exists does no harm, and must not hold up other changes.
        match autoscaler.action {
            Some(Action::Create) => planning.document.blockers.push(finding),
            _ => planning.document.warnings.push(finding),
        }
    }
    Ok(())
}
