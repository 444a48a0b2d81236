use std::path::PathBuf;

use eksup_engine::Address;

use crate::base::error::{Error, Result};
use crate::base::flags::{LockOptions, TimelineOptions};
use crate::report::forget::Forgotten;
use crate::run::Context;
use crate::run::forget::{self, Request};

#[derive(clap::Args)]
pub struct Options {
    /// One resource, as `eksup status -v` names it [default: the whole environment]
    #[arg(value_parser = address)]
    address: Option<Address>,
    /// Show what would be forgotten
    #[arg(long)]
    pub dry_run: bool,
    /// First write `import` blocks for Terraform or OpenTofu to this new file, even in a dry run
    #[arg(long, value_name = "FILE.tf", value_hint = clap::ValueHint::FilePath)]
    terraform: Option<PathBuf>,
    /// Go on if the environment's own cluster cannot be reached, and leave the marks in it
    #[arg(long, conflicts_with = "address")]
    skip_kubernetes: bool,
    #[command(flatten)]
    lock: LockOptions,
}

fn address(text: &str) -> Result<Address, &'static str> {
    Address::parse(text)
        .ok_or("give an address such as node-group/main; --name chooses the environment")
}

pub async fn run(context: &Context, options: &Options) -> Result<()> {
    let view = context.view;
    let request = Request {
        address: options.address.as_ref(),
        terraform: options.terraform.as_deref(),
        skips_kubernetes: options.skip_kubernetes,
    };
    if options.dry_run {
        let document = Box::pin(forget::plan(context, request)).await?;
        view.plan(&document);
        return Error::unless_empty(document.problems());
    }
    let end = Box::pin(forget::run(context, request, options.lock)).await?;
    let details = Forgotten::details(end.result.as_ref().ok());
    view.conclude(&end, &TimelineOptions::default(), details);
    view.text(end.result?.text(&end.environment));
    Ok(())
}
