//! Gathering what the model needs to diagnose a cluster.

use std::time::Duration;

use eksup_aws::Aws;
use eksup_engine::Fault;
use eksup_kube::Kube;
use eksup_model::Environment;
use eksup_model::diagnosis::observations::Observations;
use eksup_model::diagnosis::{Diagnosis, diagnose};
use eksup_model::serving::Verdict;
use eksup_model::stack::Finding;
use jiff::Timestamp;

use super::context::Context;
use super::probes::serving;
use super::secrets;
use super::session::{Session, any_cluster};
use super::sleep::host;
use super::target::Target;
use crate::base::error::{Error, Result};

/// The longest that a failed `up` is held up for its explanation.
const UNASKED_PATIENCE: Duration = Duration::from_secs(90);
const READ_PATIENCE: Duration = Duration::from_secs(30);

/// Examines `cluster`, or else the environment's, and says which that was.
pub async fn run(context: &Context, cluster: Option<&str>) -> Result<(Environment, Diagnosis)> {
    let flags = &context.flags;
    let (aws, own) = match cluster {
        Some(_)
            if [&flags.name, &flags.env, &flags.on]
                .iter()
                .any(|one| one.is_some())
                || flags.file.is_some()
                || !flags.set.is_empty() =>
        {
            return Err(Error::hinted(
                "--cluster names a cluster, so --name, --env, --on, --file and --set do not apply",
                "pass --cluster and --region, or leave --cluster out",
            ));
        }
        Some(name) => {
            let aws = context.account(None, None).await?.environment(name);
            (aws.clone(), any_cluster(&aws))
        }
        None => {
            let session = Target::find(context).await?.session;
            (of_cluster(&session), session.kube)
        }
    };
    let place = aws.env();
    let Some(mut found) = examine(&aws, &own).await? else {
        return Err(Error::hinted(
            format!(
                "there is no cluster {} in account {}, region {}",
                place.cluster_name(),
                place.account,
                place.region
            ),
            "check the name, --region and --profile; `eksup status` shows an environment that has no cluster yet",
        ));
    };
    if let Some(sleep) = Box::pin(host::recorded(&aws)).await? {
        found.excuse(sleep);
    }
    Ok((place.clone(), found))
}

/// Looks for the cause of a failed wait. It cannot fail, so the wait's own error stays the outcome.
pub async fn explain(context: &Context, session: &Session) {
    if context.interrupt.stop.is_cancelled() {
        return;
    }
    context.view.say("\nLooking for the cause.");
    let aws = of_cluster(session);
    let bounded = async {
        let late = |_| Error::new(format!("it took over {} s", UNASKED_PATIENCE.as_secs()));
        tokio::time::timeout(UNASKED_PATIENCE, examine(&aws, &session.kube))
            .await
            .map_err(late)?
    };
    match context.until_stopped(bounded).await {
        Ok(Some(found)) => context.view.explanation(session.env(), aws.env(), &found),
        Ok(None) => context.view.say("There is no cluster to examine."),
        Err(Error::Stopped) => {}
        Err(error) => {
            for Finding { message, .. } in error.findings() {
                context.view.warn(&Finding::new(
                    format!("no diagnosis: {message}"),
                    "run `eksup doctor`",
                ));
            }
        }
    }
}

/// The view of the cluster's owner, if eksup made it.
fn of_cluster(session: &Session) -> Aws {
    if session.host.is_none() && !session.cluster.is_existing() {
        return session.aws.clone();
    }
    let owner = session.aws.environment(host::sleeper(session));
    owner.with_cluster(Some(session.cluster_name()))
}

/// `own` is the view of the environment that was asked about, whose secrets the caller may describe.
async fn examine(aws: &Aws, own: &Kube) -> Result<Option<Diagnosis>> {
    let Some(cluster) = aws.observe_cluster(aws.env().cluster_name()).await? else {
        return Ok(None);
    };
    let kube = any_cluster(aws);
    let kubernetes = Box::pin(kube.observations()).await;
    let infrastructure = Box::pin(aws.infrastructure(&cluster, &kubernetes)).await;
    let identities = Box::pin(aws.identities(&cluster, &infrastructure, &kubernetes)).await;
    let apps = match kubernetes.ingresses.known() {
        Some(_) => Box::pin(verdicts(aws, &kube)).await,
        None => Ok(Vec::new()),
    };
    let secret_copies = match kubernetes.workloads.known() {
        Some(_) => in_time(Box::pin(secrets::observe(aws, own))).await,
        None => Ok(Vec::new()),
    };
    let domains = Box::pin(aws.domains(apps.as_deref().unwrap_or_default())).await;
    Ok(Some(diagnose(&Observations {
        secret_copies: secret_copies.into(),
        now: Timestamp::now(),
        cluster,
        infrastructure,
        kubernetes,
        identities,
        apps,
        domains,
    })))
}

async fn verdicts(aws: &Aws, kube: &Kube) -> eksup_engine::Result<Vec<Verdict>> {
    let read = || async { serving::judge(aws, &kube.every_app().await?, false).await };
    in_time(aws.pace().retry(read)).await
}

async fn in_time<T>(
    read: impl Future<Output = eksup_engine::Result<T>>,
) -> eksup_engine::Result<T> {
    let late = |_| Fault::fatal(format!("no answer in {} s", READ_PATIENCE.as_secs()));
    tokio::time::timeout(READ_PATIENCE, read)
        .await
        .map_err(late)?
}
