//! What kubectl needs to reach an environment: a context, and a token each time that it runs.

use std::path::PathBuf;

use eksup_aws::Token;
use serde_json::json;

use super::context::Context;
use super::target::Target;
use super::{input, kubeconfig};
use crate::base::error::{Error, Result};

pub async fn token(context: &Context) -> Result<Token> {
    let flags = &context.flags;
    // kubectl runs this in any folder, whose config file is then none of our business.
    let target = match (&flags.name, &flags.region, &flags.file) {
        (Some(name), Some(_), None) if flags.env.is_none() && flags.on.is_none() => {
            input::named(name, None)?
        }
        _ => input::target(flags).await?,
    };
    let connection = context.sign_in(target.region.as_deref()).await?;
    let cluster = target.host.unwrap_or(target.name);
    Ok(connection.token(&cluster).await?)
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
    let owner = session.host.as_ref().unwrap_or(&env.name);
    let Some(cluster) = found.filter(|cluster| cluster.owner.as_ref() == Some(owner)) else {
        return Err(match record {
            Some(_) => Error::hinted(
                format!("the cluster {cluster_name} is not active"),
                "run `eksup up` first",
            ),
            None => session.not_found(),
        });
    };

    let mut arguments = vec!["token", "--name", cluster_name, "--region", &env.region];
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
