//! The command line. Its names are a contract.

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use super::help::{examples, with_counterpart};
use super::{
    completions, deploy, doctor, down, explain, gc, init, outputs, plan, policy, rollback, up,
};
use super::{forget, import, sleep, token, wake};
use crate::base::flags::{Global, RegionOptions};

const EXIT_CODES: &str = "Exit status: 0 success, 1 any error, 2 drift (or changes, with `plan --detailed-exitcode`), \
                          130 or 143 interrupted.";

/// Turn one short YAML file into a working Amazon EKS environment.
#[derive(Parser)]
#[command(name = "eksup", version, after_help = format!("{}\n\n{EXIT_CODES}", examples(&[
    ("Write a first config file", "eksup init"),
    ("See what it makes, and what that costs", "eksup plan"),
    ("Make it", "eksup up"),
    ("Delete it again", "eksup down"),
]).ansi()))]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

impl Cli {
    pub fn from_arguments() -> Result<Self, clap::Error> {
        Self::from_words(std::env::args_os())
    }

    /// Of a global list that is given on both sides of the command, clap keeps only the later part.
    /// So `--set` is parsed as two flags, which are then joined.
    pub(super) fn from_words(
        words: impl IntoIterator<Item: Into<OsString> + Clone>,
    ) -> Result<Self, clap::Error> {
        let command = Self::command().mut_arg("set", |set| set.global(false));
        let set = command
            .get_arguments()
            .find(|arg| arg.get_id() == "set")
            .cloned();
        let matches = command
            .mut_subcommands(|subcommand| subcommand.args(set.clone()))
            .try_get_matches_from(words)
            .map_err(with_counterpart)?;
        let mut cli = Self::from_arg_matches(&matches)?;
        let later = matches
            .subcommand()
            .and_then(|(_, own)| own.get_many::<String>("set"));
        cli.global.set.extend(later.into_iter().flatten().cloned());
        cli.global.is_writing = cli.command.writes();
        Ok(cli)
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a starter config file; on a terminal, ask for what no flag gives
    #[command(after_help = examples(&[
        ("Answer four questions", "eksup init"),
        ("Ask nothing, and take the default for what is left out", "eksup init --name shop --region eu-west-1 --yes"),
        ("Serve your own image under your own host name", "eksup init --image ghcr.io/org/shop:v1 --host shop.example.com"),
    ]))]
    Init(init::Options),
    /// Print a config file for a cluster that another tool describes
    #[command(after_help = examples(&[
        ("Convert an eksctl file, without calling AWS", "eksup import --eksctl cluster.yaml > eksup.yaml"),
        ("Describe a live cluster, to take it over with `up --adopt`", "eksup import --cluster shop --region eu-west-1 > eksup.yaml"),
    ]))]
    Import(import::Options),
    /// Check the config file, without calling AWS
    #[command(after_help = examples(&[
        ("Check eksup.yaml", "eksup validate"),
        ("Check another file, and list its errors for a script", "eksup validate -f staging.yaml -o json"),
    ]))]
    Validate,
    /// Print what a key of the config file means, and the keys below it
    #[command(after_help = examples(&[
        ("List the file's top-level keys", "eksup explain"),
        ("Read about an app's health checks", "eksup explain apps.probes"),
        ("Read about one key", "eksup explain network.nat"),
    ]))]
    Explain(explain::Options),
    /// Print the apps' and the jobs' Kubernetes manifests
    #[command(after_help = examples(&[
        ("Print the manifests", "eksup render"),
        ("Run the apps on the cluster that kubectl points at", "eksup render | kubectl apply -f -"),
    ]))]
    Render,
    /// Show what `up` would change
    #[command(after_help = examples(&[
        ("See the changes, and what they cost", "eksup plan"),
        ("Try a value without editing the file", "eksup plan --set network.nat=single"),
        ("Write a pull request comment, and save the plan", "eksup plan -o markdown --out plan.json"),
        ("See what `down` would delete", "eksup plan --destroy"),
    ]))]
    Plan(plan::Options),
    /// Create the environment, or bring it in line with the file
    #[command(after_help = examples(&[
        ("Show the plan, ask, and apply it", "eksup up"),
        ("Apply a saved plan without a question", "eksup up --plan plan.json --yes"),
        ("Make a copy that `gc` may delete after four hours", "eksup up --name trial --ttl 4h"),
    ]))]
    Up(up::Options),
    /// Give apps a new image, after their jobs, and change nothing else
    #[command(after_help = examples(&[
        ("Release an image to an app, its workers and its jobs", "eksup deploy api=ghcr.io/org/shop:v2"),
        ("Release two apps together, from CI", "eksup deploy api=shop:v2 admin=admin:v7 --yes --lock-timeout 20m"),
    ]))]
    Deploy(deploy::Options),
    /// Return to the release before, without running a job
    #[command(after_help = examples(&[
        ("Withdraw the latest release; run it again to go further back", "eksup rollback"),
        ("Take one app back, without the file", "eksup rollback api --name shop --region us-east-1"),
    ]))]
    Rollback(rollback::Options),
    /// Stop all compute to save money, and keep the data and the addresses
    #[command(after_help = examples(&[
        ("Show what stops, ask, and stop it", "eksup sleep"),
        ("Put an environment to sleep each evening, without its file", "eksup sleep --name dev --region us-east-1 --yes"),
    ]))]
    Sleep(sleep::Options),
    /// Restore what `sleep` stopped, and wait until the apps serve
    #[command(after_help = examples(&[
        ("Wake this file's environment", "eksup wake"),
        ("Wake an environment each morning, without its file", "eksup wake --name dev --region us-east-1"),
    ]))]
    Wake(wake::Options),
    /// Delete the environment, and check that nothing is left
    #[command(after_help = examples(&[
        ("Show what goes, ask, and delete it", "eksup down"),
        ("Delete an environment without its file", "eksup down --name trial --region us-east-1 --if-exists --yes"),
    ]))]
    Down(down::Options),
    /// Stop managing the environment, or one resource, and delete nothing
    #[command(after_help = examples(&[
        ("Show what loses eksup's marks, ask, and leave it running", "eksup forget"),
        ("Hand the environment to Terraform or OpenTofu", "eksup forget --terraform imports.tf"),
        ("Let go of one node group", "eksup forget node-group/batch"),
    ]))]
    Forget(forget::Options),
    /// Compare the file with AWS and Kubernetes; exit with 2 if they differ
    #[command(after_help = examples(&[
        ("Look for changes made by hand", "eksup drift"),
        ("Write the result as a report", "eksup drift -o markdown > drift.md"),
    ]))]
    Drift,
    /// Show the environment's health
    #[command(after_help = examples(&[
        ("See whether all is ready, and where the apps are", "eksup status"),
        ("List every resource of an environment, without its file", "eksup status --name shop --region us-east-1 -v"),
    ]))]
    Status,
    /// Trace why nodes do not join or an app has no address; exit with 1 if a link is broken
    #[command(after_help = examples(&[
        ("Examine this file's cluster", "eksup doctor"),
        ("Examine any EKS cluster, and list the checks that pass too", "eksup doctor --cluster legacy --region us-east-1 -v"),
    ]))]
    Doctor(doctor::Options),
    /// Print ids, ARNs, the endpoint and the apps' URLs
    #[command(after_help = examples(&[
        ("List them all", "eksup outputs"),
        ("Print the name of an app's load balancer", "eksup outputs apps.web.loadBalancer"),
    ]))]
    Outputs(outputs::Options),
    /// Add the cluster to the kubeconfig, and switch to it
    #[command(after_help = examples(&[
        ("Point kubectl at this file's cluster", "eksup kubeconfig"),
        ("The same without the file, through an AWS profile", "eksup kubeconfig --name shop --region us-east-1 --profile dev"),
    ]))]
    Kubeconfig,
    /// Print a credential for kubectl
    #[command(after_help = examples(&[
        ("Print a credential, as kubectl asks for one", "eksup token --name shop --region us-east-1"),
        ("The same for a cluster that has a name of its own", "eksup token --cluster Shop_Prod --region us-east-1"),
    ]))]
    Token(token::Options),
    /// List the environments in a region, with their age, expiry and cost
    #[command(after_help = examples(&[
        ("List one region's environments", "eksup list --region us-east-1"),
        ("Find a forgotten one", "eksup list --all-regions"),
    ]))]
    List(RegionOptions),
    /// Delete the environments whose --ttl has run out
    #[command(after_help = examples(&[
        ("See what has expired", "eksup gc --dry-run"),
        ("Delete it in every region, as a scheduled job would", "eksup gc --all-regions --yes"),
    ]))]
    Gc(gc::Options),
    /// Print the least-privilege IAM policy for the config file
    #[command(after_help = examples(&[
        ("Print what `up` and `down` need", "eksup policy"),
        ("Print what a drift check needs", "eksup policy --read-only"),
        ("Print what a release needs", "eksup policy --deploy"),
        ("Cover the environment of every pull request", "eksup policy --name-prefix pr-"),
    ]))]
    Policy(policy::Options),
    /// Break the environment's lock
    #[command(after_help = examples(&[
        ("See who holds the lock, and break it if you agree", "eksup unlock"),
        ("The same without the file", "eksup unlock --name shop --region us-east-1"),
    ]))]
    Unlock,
    /// Print the JSON Schema of the config file
    #[command(after_help = examples(&[
        ("Save it for your editor, or renew the copy that `init` wrote", "eksup schema > eksup.schema.json"),
    ]))]
    Schema,
    /// Print shell completions, or the man page
    #[command(after_help = examples(&[
        ("Save the completions for fish", "eksup completions fish > ~/.config/fish/completions/eksup.fish"),
        ("Save the man page", "eksup completions --man > eksup.1"),
    ]))]
    Completions(completions::Options),
}

impl Command {
    /// In a file that has `environments`, a command that writes needs `--env` or `--on`. This has no
    /// default, so that a new command does not compile until it says which kind it is.
    fn writes(&self) -> bool {
        match self {
            // A saved plan brings its own flags, so saving one is the moment to ask for them.
            Self::Plan(options) => options.out.is_some(),
            Self::Gc(options) => !options.dry_run,
            Self::Forget(options) => !options.dry_run,
            Self::Up(_) | Self::Down(_) | Self::Unlock => true,
            Self::Deploy(_) | Self::Rollback(_) => true,
            Self::Sleep(_) | Self::Wake(_) => true,
            Self::Init(_)
            | Self::Import(_)
            | Self::Validate
            | Self::Explain(_)
            | Self::Render
            | Self::Drift
            | Self::Status
            | Self::Doctor(_)
            | Self::Outputs(_)
            | Self::Kubeconfig
            | Self::Token(_)
            | Self::List(_)
            | Self::Policy(_)
            | Self::Schema
            | Self::Completions(_) => false,
        }
    }
}
