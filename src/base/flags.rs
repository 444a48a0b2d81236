//! The flags that several commands share. Their names are a contract.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, ValueEnum, ValueHint};
use eksup_config::parse_duration;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The config file, or - for standard input [default: eksup.yaml]
    #[arg(short, long, global = true, value_hint = ValueHint::FilePath)]
    pub file: Option<PathBuf>,
    /// The entry of the file's `environments` to lay over it
    #[arg(long, global = true, value_name = "ENTRY")]
    pub env: Option<String>,
    /// With --name: a preview of the file's apps, on the cluster of this environment
    #[arg(long, global = true, value_name = "HOST")]
    pub on: Option<String>,
    /// The environment's name, in place of the file's
    #[arg(long, global = true)]
    pub name: Option<String>,
    /// The AWS region, in place of the file's
    #[arg(long, global = true)]
    pub region: Option<String>,
    /// The AWS profile
    #[arg(long, global = true)]
    pub profile: Option<String>,
    /// Override a value of the file, such as apps.web.image=nginx:1.29
    #[arg(long, global = true, value_name = "PATH=VALUE")]
    pub set: Vec<String>,
    /// The format of the result; markdown is for plan and drift
    #[arg(
        short,
        long,
        global = true,
        value_enum,
        value_name = "FORMAT",
        ignore_case = true,
        default_value_t
    )]
    pub output: Format,
    /// Do not ask for confirmation
    #[arg(short, long, global = true)]
    pub yes: bool,
    /// Stop after this long, such as 45m
    #[arg(long, global = true, value_name = "DURATION", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// Show every field and wait; twice, log every call too
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
    /// Show no progress
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Whether the command writes, and so must be told which of a file's environments is meant.
    #[arg(skip)]
    pub is_writing: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

#[derive(Args, Clone, Copy, Default)]
pub struct LockOptions {
    /// Wait this long for another run to finish [default: fail once it proves to be alive]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub lock_timeout: Option<Duration>,
}

#[derive(Args, Clone, Default)]
pub struct TimelineOptions {
    /// Draw where the time went into this file
    #[arg(long, value_name = "FILE.svg")]
    pub timeline: Option<PathBuf>,
}

#[derive(Args, Clone, Copy)]
pub struct RegionOptions {
    /// Look in every region that the account has enabled
    #[arg(long)]
    pub all_regions: bool,
}

// These change what a plan holds, so a saved plan stores them.
#[derive(Args, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PlanOptions {
    /// Let `gc` delete the environment after this long, such as 4h; none clears the expiry
    #[arg(long, value_name = "DURATION", value_parser = Ttl::parse)]
    pub ttl: Option<Ttl>,
    /// Move nodes to the newest image of their version
    #[arg(long)]
    pub refresh_nodes: bool,
    /// Upgrade although EKS's insights that the plan shows are in ERROR
    #[arg(long)]
    pub force_upgrade: bool,
    /// Take over what the file describes and no environment owns: a cluster and its parts, Helm releases, DNS records
    #[arg(long)]
    pub adopt: bool,
}

/// The value of `--ttl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Ttl {
    None,
    Seconds(u32),
}

impl Ttl {
    fn parse(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("none") {
            return Ok(Self::None);
        }
        match u32::try_from(parse_duration(text)?.as_secs()) {
            Ok(0) | Err(_) => Err("give a time such as 4h or 2d, or none".to_owned()),
            Ok(seconds) => Ok(Self::Seconds(seconds)),
        }
    }

    pub fn expiry(self) -> Option<Timestamp> {
        let Self::Seconds(seconds) = self else {
            return None;
        };
        let expiry = Timestamp::now()
            .checked_add(Duration::from_secs(seconds.into()))
            .ok()?;
        Timestamp::from_second(expiry.as_second()).ok()
    }
}
