//! Whether the nodes hold the pods that a plan asks for.

use eksup_config::Config;
use eksup_engine::Class;
use eksup_model::kinds::eks;
use eksup_model::scheduling::{Cluster, Demand, NodeChanges, Shortfall};
use eksup_model::stack::Finding;

use crate::base::error::{Result, unchecked};
use crate::run::planning::Planning;
use crate::run::probes::room;
use crate::run::session::Session;

/// More workloads than this say nothing new.
const MOST_NAMED: usize = 5;

pub async fn check(session: &Session, config: &Config, planning: &mut Planning) -> Result<()> {
    // With a blocker, a group may be missing from the graph.
    if !planning.document.blockers.is_empty() {
        return Ok(());
    }
    let rendered = || planning.facts.workloads.releases.values().flatten();
    let demand = Demand::of(&planning.plan, rendered());
    let mut changes = NodeChanges::of(&planning.plan, rendered());
    let mut found = demand.shortfall(&changes, &Cluster::default());
    // The cluster is asked only when the file's own nodes do not settle it. It may describe none.
    let is_on_anothers = !config.has_own_cluster();
    let is_in_doubt = match is_on_anothers {
        true => demand.changes_requests(),
        false => {
            !found.is_empty()
                && (planning.inventory.get::<eks::Cluster>(eks::Cluster::KEY)).is_some()
        }
    };
    let mut is_sure = !is_on_anothers && planning.is_all_read();
    if is_in_doubt && planning.is_all_read() {
        let (aws, groups) = (&session.aws, Vec::from_iter(changes.auto_scaling_groups()));
        let selectors = || async {
            match is_on_anothers {
                true => Ok(Vec::new()),
                false => aws.foreign_fargate_selectors(&planning.pass).await,
            }
        };
        let reads = aws.pace().retry(|| async {
            tokio::try_join!(
                Box::pin(room::read(aws, &session.kube, &groups)),
                Box::pin(session.kube.node_pools()),
                Box::pin(selectors())
            )
        });
        match reads.await {
            Ok(((mut objects, members), node_pools, selectors)) => {
                objects.node_pools = node_pools;
                changes.add_fargate_selectors(selectors);
                found = demand.shortfall(&changes, &Cluster::new(&objects, &members));
            }
            Err(fault) if fault.class == Class::Interrupted => return Err(fault.into()),
            Err(fault) => {
                is_sure = false;
                let warning = unchecked("which nodes the cluster has for the pods", &fault);
                planning.document.warnings.push(warning);
            }
        }
    }
    let Shortfall {
        mut certain,
        mut likely,
    } = found;
    if !is_sure {
        likely.splice(..0, certain.drain(..));
    }
    planning.document.blockers.extend(first_few(certain));
    planning.document.warnings.extend(first_few(likely));
    Ok(())
}

fn first_few(mut findings: Vec<Finding>) -> Vec<Finding> {
    if findings.len() > MOST_NAMED {
        let more = findings.split_off(MOST_NAMED).len();
        let message = format!("the nodes do not hold the pods of {more} more workload(s)");
        findings.push(Finding::new(message, ""));
    }
    findings
}
