use eksup_config::Config;
use eksup_model::Environment;
use eksup_model::permissions::{self, Access};
use serde_json::{Value, json};

use crate::base::console;
use crate::base::error::{Error, Result};
use crate::report::releases::ClusterAccess;
use crate::run::{Context, input, target_cluster};

/// Stands for the rest of a preview's name, where `*` would not be valid.
const ANY: &str = "0any0";

#[derive(clap::Args)]
pub struct Options {
    /// Only what plan, drift, status, list and doctor need
    #[arg(long)]
    read_only: bool,
    /// Only what deploy and rollback need, and the cluster access that goes with it
    #[arg(long, conflicts_with_all = ["read_only", "require_boundary"])]
    deploy: bool,
    /// Add a policy that lets `up --adopt` mark what is not the environment's yet
    #[arg(long, conflicts_with_all = ["read_only", "deploy"])]
    adopt: bool,
    /// Allow roles and users to be made only with the file's permissions boundary
    #[arg(long, conflicts_with = "read_only")]
    require_boundary: bool,
    /// Cover every environment whose name starts with this, such as pr-
    #[arg(long, value_name = "PREFIX", value_parser = parse_prefix)]
    name_prefix: Option<String>,
}

fn parse_prefix(text: &str) -> Result<String, String> {
    if text.is_empty() {
        return Err("it would cover every environment".to_owned());
    }
    eksup_config::check_name(&format!("{text}1")).map(|()| text.to_owned())
}

fn widen(part: &mut Value) {
    match part {
        Value::String(text) => *text = text.replace(ANY, "*"),
        Value::Array(items) => items.iter_mut().for_each(widen),
        Value::Object(entries) => entries.values_mut().for_each(widen),
        _ => {}
    }
}

/// For a preview that `--on` makes of its host's own file, which names the host's cluster.
async fn take_hosts_cluster(context: &Context, preview: &mut Config) {
    let mut flags = context.flags.clone();
    (flags.on, flags.name) = (None, None);
    if context.flags.on.is_some() && input::path(&flags) != std::path::Path::new("-") {
        let all = input::every_config_alone(&flags).await.unwrap_or_default();
        if let Some(host) = all
            .into_iter()
            .find(|one| preview.host.as_ref() == Some(&one.name))
        {
            (preview.cluster.name, preview.cluster.existing) =
                (host.cluster.name, host.cluster.existing);
        }
    }
}

pub async fn run(context: &Context, options: &Options) -> Result<()> {
    // What a preview's name is part of, such as its secrets and its host name, then gets the wildcard too.
    let mut flags = context.flags.clone();
    let prefix = options.name_prefix.as_ref().filter(|_| flags.on.is_some());
    if let Some(prefix) = prefix {
        flags.name = Some(format!("{prefix}{ANY}"));
    }
    let mut config = input::config_alone(&flags).await?;
    context.view.warn_about(&config);
    let connection = context.connect(config.region.as_deref()).await?;
    let account = match &config.account {
        Some(account) => account.clone(),
        None => {
            let account = context.account(Some(connection.region()), None).await?;
            if let Some(host) = &config.host
                && let Some(record) = target_cluster::record_of(&account.environment(host)).await?
            {
                config.cluster.name = record.cluster;
                config.cluster.existing = record.existing.map(|existing| existing.name);
            }
            account.id().to_owned()
        }
    };
    if config.cluster.name.is_none() && config.cluster.existing.is_none() {
        Box::pin(take_hosts_cluster(context, &mut config)).await;
    }
    let env = Environment {
        name: options
            .name_prefix
            .as_ref()
            .map_or_else(|| config.name.clone(), |prefix| format!("{prefix}*")),
        cluster: (config.cluster.existing.clone()).or(config.cluster.name.clone()),
        region: connection.region().to_owned(),
        account,
    };
    let access = match (options.read_only, options.require_boundary) {
        (true, _) => Access::ReadOnly,
        (false, true) => Access::WithinBoundary,
        (false, false) => Access::Full,
    };
    let mut policies = match options.deploy {
        true => permissions::deploy_policies(&config, &env),
        false => permissions::policies(&config, &env, access)
            .map_err(|finding| Error::Problems(vec![finding]))?,
    };
    if options.adopt {
        policies.extend(permissions::adoption_policies(&env));
    }
    if prefix.is_some() {
        policies.iter_mut().for_each(widen);
    }
    let cluster_access = options.deploy.then(|| ClusterAccess::of(&config, &env));
    if context.view.is_json() {
        let mut document = json!({"policies": policies});
        if let Some(access) = cluster_access {
            document["clusterAccess"] = access.document();
        }
        console::json(&document);
        return Ok(());
    }
    policies
        .iter()
        .for_each(|policy| console::result(format_args!("{policy:#}")));
    if let Some(access) = cluster_access {
        context.view.say(access.text());
    }
    if options.adopt {
        context.view.say(format_args!(
            "These are {} policies. Attach them all, and detach the last once all is adopted.",
            policies.len()
        ));
    } else if policies.len() > 1 {
        context.view.say(format_args!(
            "These are {} policies, because of IAM's size limit. Attach them all.",
            policies.len()
        ));
    }
    Ok(())
}
