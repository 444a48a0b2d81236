//! A file for each command: its flags, its call into `run`, and its call into `report`.

pub mod cli;
mod completions;
mod deploy;
mod doctor;
mod down;
mod drift;
mod explain;
mod forget;
mod gc;
mod help;
mod import;
mod init;
mod kubeconfig;
mod list;
mod outputs;
mod plan;
mod policy;
mod render;
mod rollback;
mod sleep;
mod status;
mod token;
mod unlock;
mod up;
mod validate;
mod wake;

use clap::CommandFactory;

use crate::base::console;
use crate::base::error::{Error, Exit, Result};
use crate::base::flags::Format;
use crate::run::Context;
use cli::{Cli, Command};

pub async fn run(context: &Context, command: Command) -> Result<Exit> {
    match (&command, context.flags.output) {
        (Command::Plan(_) | Command::Drift, _) | (_, Format::Text) => {}
        (_, Format::Markdown) => {
            return Err(Error::hinted(
                "only `plan` and `drift` print Markdown",
                "pass -o text or -o json",
            ));
        }
        (Command::Completions(_), Format::Json) => {
            return Err(Error::new("`completions` has no JSON output"));
        }
        (_, Format::Json) => {}
    }
    match command {
        Command::Plan(options) => return plan::run(context, &options).await,
        Command::Drift => return drift::run(context).await,
        Command::Doctor(options) => return doctor::run(context, &options).await,
        Command::Validate => return validate::run(context).await,
        Command::Init(options) => init::run(context, &options).await?,
        Command::Import(options) => import::run(context, &options).await?,
        Command::Explain(options) => explain::run(context, &options)?,
        Command::Render => render::run(context).await?,
        Command::Up(options) => up::run(context, &options).await?,
        Command::Deploy(options) => deploy::run(context, &options).await?,
        Command::Rollback(options) => rollback::run(context, &options).await?,
        Command::Down(options) => down::run(context, &options).await?,
        Command::Forget(options) => forget::run(context, &options).await?,
        Command::Sleep(options) => sleep::run(context, &options).await?,
        Command::Wake(options) => wake::run(context, &options).await?,
        Command::Status => status::run(context).await?,
        Command::Outputs(options) => outputs::run(context, &options).await?,
        Command::Kubeconfig => kubeconfig::run(context).await?,
        Command::Token(options) => token::run(context, &options).await?,
        Command::List(regions) => list::run(context, regions).await?,
        Command::Gc(options) => gc::run(context, &options).await?,
        Command::Policy(options) => policy::run(context, &options).await?,
        Command::Unlock => unlock::run(context).await?,
        Command::Schema => console::result(format_args!("{:#}", eksup_config::schema())),
        Command::Completions(options) => completions::run(Cli::command(), &options)?,
    }
    Ok(Exit::Success)
}
