//! What `plan` and `drift` do: compare the file with what exists, and change neither.

use std::path::Path;

use eksup_model::facts::Options;

use super::context::Context;
use super::preflight::{self, Caller};
use super::saved_plan::SavedPlan;
use super::session::Session;
use super::{attribution, fingerprint, guards, input, plan};
use crate::base::error::Result;
use crate::base::flags::PlanOptions;
use crate::report::document::PlanDocument;

/// Saves the plan to `out`, unless it cannot run.
pub async fn plan(
    context: &Context,
    options: PlanOptions,
    out: Option<&Path>,
) -> Result<PlanDocument> {
    let (config, fingerprint) = input::fingerprinted(&context.flags).await?;
    let session = Session::for_config(context, &config).await?;
    let mut planning = plan::for_up(&session, &config, options, None).await?;
    preflight::run(context, &session, &config, &mut planning, Caller::OnlyPlans).await?;
    // Flags of `up` lift these, so the plan itself stands, and can be saved.
    let mut guarded = guards::data_loss(&planning, &[]);
    guarded.extend(guards::protection(&config, &planning));
    planning.document.warnings.extend(guarded);
    if let Some(path) = out.filter(|_| planning.document.problems().is_empty()) {
        let fingerprint = fingerprint::digest(&config, fingerprint)?;
        SavedPlan::of(&context.flags, fingerprint, options, &planning).write(path)?;
        context.view.say(format_args!(
            "Saved the plan. Apply it with `eksup up --plan {}`.",
            path.display()
        ));
    }
    Ok(planning.document)
}

pub async fn drift(context: &Context) -> Result<PlanDocument> {
    let config = input::config(&context.flags).await?;
    let session = Session::for_config(context, &config).await?;
    let mut planning = Box::pin(plan::make(&session, &config, &Options::default())).await?;
    if let Some(lease) = planning.stored.live_lease() {
        let note = format!("it is being changed by {}", lease.holder);
        planning.document.notes.push(note);
    }
    let found = Box::pin(attribution::of(context, &session, &config, &planning)).await;
    planning.document.attribution = Some(found);
    Ok(planning.document)
}
