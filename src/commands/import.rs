use std::path::PathBuf;

use crate::base::error::{Error, Result};
use crate::report;
use crate::run::{self, Context};

/// Where the config comes from. Exactly one is given.
#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Options {
    /// Convert this eksctl ClusterConfig file, or - for standard input, without calling AWS
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    eksctl: Option<PathBuf>,
    /// Describe this EKS cluster as it is, for `up --adopt`; it only reads
    #[arg(long, value_name = "NAME", value_parser = super::doctor::cluster_name)]
    cluster: Option<String>,
}

pub async fn run(context: &Context, options: &Options) -> Result<()> {
    let flags = &context.flags;
    if flags.file.is_some() || flags.env.is_some() || flags.on.is_some() || !flags.set.is_empty() {
        return Err(Error::hinted(
            "`import` prints a new config, so -f, --env, --on and --set mean nothing to it",
            "save what it prints with `> eksup.yaml`, and edit that",
        ));
    }
    if let Some(cluster) = &options.cluster {
        let (draft, maker) = Box::pin(run::import::from_cluster(context, cluster)).await?;
        report::import::show(context.view, &run::import::finish(draft)?);
        report::import::next_step(cluster, &maker);
        return Ok(());
    }
    let draft = match &options.eksctl {
        Some(file) => run::import::from_eksctl(flags, file).await?,
        None => return Err(Error::new("there is nothing to import from")),
    };
    report::import::show(context.view, &run::import::finish(draft)?);
    Ok(())
}
