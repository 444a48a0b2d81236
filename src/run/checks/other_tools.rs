//! Whether another tool would still delete, or take back, what a plan adopts.

use eksup_engine::{Action, Class};
use eksup_model::cloudformation::{Adopted, Hold};
use eksup_model::kinds::compute::NodeGroup;
use eksup_model::kinds::eks::Cluster;
use eksup_model::makers::Maker;
use eksup_model::stack::Finding;
use eksup_model::tags;

use crate::base::error::{Result, unchecked};
use crate::run::planning::Planning;
use crate::run::session::Session;

const TERRAFORM_STEPS: &str =
    "have it let go first, and never just delete its block, which destroys the cluster. \
For a module named eks, replace the module with this block and apply:
removed {
  from = module.eks
  lifecycle { destroy = false }
}
Before Terraform 1.7, run `terraform state rm module.eks` and then delete the module.";

pub async fn check(session: &Session, planning: &mut Planning) -> Result<()> {
    let env = session.env();
    let adopted = Adopted::all(&planning.plan, env.cluster_name());
    if adopted.is_empty() {
        return Ok(());
    }
    let maker = maker(planning);
    let document = &mut planning.document;
    let stacks = match session.aws.stacks_holding(&adopted).await {
        Err(fault) if fault.class == Class::Denied => {
            let finding = unchecked("whether a CloudFormation stack would delete it", &fault);
            let is_likely = maker == Some(Maker::Eksctl)
                || adopted.iter().any(|one| one.tagged_stack.is_some());
            match is_likely {
                true => document.blockers.push(finding),
                false => document.warnings.push(finding),
            }
            Vec::new()
        }
        read => read?,
    };
    let holds: Vec<_> = (stacks
        .iter()
        .filter_map(|one| one.hold(&adopted, &env.region)))
    .collect();
    let suspicion = match maker {
        Some(Maker::Terraform) => Some(
            "Terraform or OpenTofu seems to manage the cluster, and eksup cannot see its state. While the cluster is in that state",
        ),
        Some(Maker::Unknown) if holds.is_empty() => {
            Some("Terraform leaves no sure mark. If the cluster is in its state")
        }
        _ => None,
    };
    document.warnings.extend(suspicion.map(|start| {
        let message = format!("{start}, an apply removes eksup's tags and undoes its changes, and a destroy deletes it");
        Finding::new(message, TERRAFORM_STEPS)
    }));
    for hold in holds {
        match hold {
            Hold::Deletes(finding) => document.blockers.push(finding),
            Hold::Retains(finding) => document.warnings.push(finding),
        }
    }
    Ok(())
}

/// Of the cluster, if the plan adopts that.
fn maker(planning: &Planning) -> Option<Maker> {
    let mut clusters = planning.plan.wanted::<Cluster>();
    let cluster = clusters.find(|one| one.action == Some(Action::Adopt))?;
    let mut cluster = cluster.live?.spec;
    // The plan shows it with the marks that it is about to get.
    cluster.tags.remove(tags::ENVIRONMENT);
    let groups = planning.inventory.all::<NodeGroup>().map(|one| one.id);
    Some(Maker::of(&cluster.tags, groups.chain([cluster.role_arn])))
}
