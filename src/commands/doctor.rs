use crate::base::error::{Exit, Result};
use crate::report::diagnosis;
use crate::run::{Context, doctor};

#[derive(clap::Args)]
pub struct Options {
    /// Examine this EKS cluster, whoever made it; no file is read
    #[arg(long, value_name = "NAME", value_parser = cluster_name)]
    cluster: Option<String>,
}

pub(super) fn cluster_name(text: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.len() <= 100
        && text.chars().all(is_allowed)
    {
        Ok(text.to_owned())
    } else {
        Err(
            "give the cluster's name, not its ARN: up to 100 letters, digits, hyphens and underscores",
        )
    }
}

pub async fn run(context: &Context, options: &Options) -> Result<Exit> {
    let (cluster, found) = Box::pin(doctor::run(context, options.cluster.as_deref())).await?;
    let view = context.view;
    let text = diagnosis::text(&cluster, &found, view.is_verbose);
    view.result(diagnosis::document(&cluster, &found), text);
    Ok(if found.is_healthy() {
        Exit::Success
    } else {
        Exit::Failure
    })
}
