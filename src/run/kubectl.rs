//! What kubectl needs to reach an environment: a context, and a token each time that it runs.

use std::path::PathBuf;

use eksup_aws::Token;
use serde_json::json;

use super::context::Context;
use super::target::Target;
use super::{input, kubeconfig, target_cluster};
use crate::base::error::{Error, Result};

pub async fn token(context: &Context, cluster: Option<&str>) -> Result<Token> {
    let flags = &context.flags;
    // kubectl runs this in any folder, whose config file is then none of our business, and so often
    // that it must make no call.
    let named = match (cluster, &flags.name, &flags.region, &flags.file) {
        (Some(cluster), ..) => Some(cluster.to_owned()),
        (_, Some(name), Some(_), None) if flags.env.is_none() && flags.on.is_none() => {
            Some(input::named(name, None)?.name)
        }
        _ => None,
    };
    if let Some(cluster) = named {
        return Ok(context.sign_in(None).await?.token(&cluster).await?);
    }
    let target = input::target(flags).await?;
    let connection = context.sign_in(target.region.as_deref()).await?;
    let is_in_file = target.host.is_none() && flags.name.is_none();
    let owner = target.host.unwrap_or(target.name);
    let mut cluster = target.existing.or(target.cluster);
    if !is_in_file {
        let aws = connection.clone().identify().await?.environment(&owner);
        if let Some(record) = target_cluster::record_of(&aws).await? {
            let aws = aws.with_cluster(record.cluster.as_deref());
            let aws = Box::pin(target_cluster::resolve(
                aws,
                record.host.as_deref(),
                record.existing,
            ))
            .await?;
            cluster = aws.target().map(|target| target.name.clone());
        }
    }
    Ok(connection.token(&cluster.unwrap_or(owner)).await?)
}

/// Adds the context and switches to it. Returns its name, and the file that holds it.
pub async fn configure(context: &Context) -> Result<(String, PathBuf)> {
    let Target {
        session, record, ..
    } = Target::find(context).await?;
    let (env, cluster_name) = (session.env(), session.cluster_name());
    let found = context
        .pace
        .retry(|| session.aws.cluster_endpoint(cluster_name))
        .await?;
    let Some(cluster) = found.filter(|cluster| session.cluster.is_tagged(cluster.owner.as_ref()))
    else {
        if let Some(message) = session.cluster.absence(env) {
            return Err(Error::hinted(message, "`eksup status` shows what is left"));
        }
        return Err(match record {
            Some(_) => Error::hinted(
                format!("the cluster {cluster_name} is not active"),
                "run `eksup up` first",
            ),
            None => session.not_found(),
        });
    };

    let flag = match session.cluster.owner.as_deref() == Some(cluster_name) {
        true => "--name",
        false => "--cluster",
    };
    let mut arguments = vec!["token", flag, cluster_name, "--region", &env.region];
    // Keys in the environment beat AWS_PROFILE, so the profile was in use only if there are none.
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let inherited = variable("AWS_PROFILE").filter(|_| variable("AWS_ACCESS_KEY_ID").is_none());
    if let Some(profile) = context.flags.profile.as_ref().or(inherited.as_ref()) {
        arguments.extend(["--profile", profile]);
    }
    let name = kubeconfig::entry_name(env);
    let mut entry = json!({"cluster": name, "user": name});
    if session.host.is_some() {
        entry["namespace"] = env.name.clone().into();
    }
    let path = kubeconfig::merge(
        &name,
        json!({"server": cluster.url, "certificate-authority-data": cluster.certificate_authority}),
        json!({"exec": {
            "apiVersion": "client.authentication.k8s.io/v1beta1",
            "command": own_command(),
            "args": arguments,
            "interactiveMode": "IfAvailable",
        }}),
        entry,
    )
    .await?;
    Ok((name, path))
}

/// The bare name survives an upgrade that moves the binary, but only works if PATH leads to this one.
fn own_command() -> String {
    let real = |path: Option<PathBuf>| path?.canonicalize().ok();
    let own = real(std::env::current_exe().ok());
    let on_path = real(which::which("eksup").ok());
    match own {
        Some(own) if Some(&own) != on_path.as_ref() => own.to_string_lossy().into_owned(),
        _ => "eksup".to_owned(),
    }
}
