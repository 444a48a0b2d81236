use crate::base::error::Result;
use crate::base::flags::{LockOptions, TimelineOptions};
use crate::report::sleep::Slept;
use crate::run::{Context, sleep};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    lock: LockOptions,
    #[command(flatten)]
    timeline: TimelineOptions,
}

pub async fn run(context: &Context, options: &Options) -> Result<()> {
    let end = Box::pin(sleep::run(context, options.lock)).await?;
    let details = Slept::details(end.result.as_ref().ok());
    context.view.conclude(&end, &options.timeline, details);
    let elapsed = end.elapsed();
    (context.view).text(end.result?.text(&end.environment.name, elapsed));
    Ok(())
}
