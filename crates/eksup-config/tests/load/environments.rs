//! `environments` with `--env`, and the previews of `--on`.

use eksup_config::Identity;

use super::*;

fn flags(entry: &str) -> Overrides {
    Overrides {
        entry: Some(entry.to_owned()),
        ..Overrides::default()
    }
}

fn on(host: &str) -> Overrides {
    Overrides {
        name: Some("pr-1".to_owned()),
        on: Some(host.to_owned()),
        ..Overrides::default()
    }
}

#[track_caller]
fn seen(body: &str, flags: &Overrides) -> Config {
    load_with(format!("{HEAD}{body}"), flags).unwrap_or_else(|errors| panic!("{body}\n{errors}"))
}

#[track_caller]
fn refusal(body: &str, flags: &Overrides) -> String {
    load_with(format!("{HEAD}{body}"), flags)
        .unwrap_err()
        .to_string()
}

#[test]
fn an_entry_gives_the_file_that_one_would_have_written() {
    // The file | its entry | what they come to.
    let table = "
        apps: {a: {image: i, port: 1}} | apps: {a: j, b: k} | apps: {a: {image: j, port: 1}, b: k}
        apps: {a: i} | apps: {a: {port: 1}} | apps: {a: {image: i, port: 1}}
        apps: {a: i, b: j} | apps: {b: null} | apps: {a: i}
        apps: {a: i} | apps: {a: } | apps: {a: i}
        apps: {a: {image: i, args: [x, y]}} | apps: {a: {args: [z]}} | apps: {a: {image: i, args: [z]}}
        apps: {a: {image: i, replicas: 2}} | apps: {a: {replicas: '${N:-}'}} | apps: {a: {image: i, replicas: 2}}
        apps: {a: {image: i, env: {A: {secret: s, key: k}}}} | apps: {a: {env: {A: v}}} | apps: {a: {image: i, env: {A: v}}}
        apps: {a: {image: i, env: {A: {secret: s, key: k}}}} | apps: {a: {env: {A: {secret: t}}}} | apps: {a: {image: i, env: {A: {secret: t, key: k}}}}
        apps: {a: {image: i, port: 1, probes: {liveness: /a}}} | apps: {a: {probes: {liveness: {command: c}}}} | apps: {a: {image: i, port: 1, probes: {liveness: {command: c}}}}
        cluster: {role: {name: n}} | cluster: {role: [ReadOnlyAccess]} | cluster: {role: {name: n, policies: ReadOnlyAccess}}
        cluster: {role: {name: n}} | cluster: {role: 'arn:aws:iam::111122223333:role/r'} | cluster: {role: 'arn:aws:iam::111122223333:role/r'}
        karpenter: {namespace: k} | karpenter: true | karpenter: {namespace: k}
        karpenter: {namespace: k} | karpenter: '${K:-false}' | karpenter: false
        karpenter: false | karpenter: {namespace: k} | karpenter: {namespace: k}
        protect: true | protect: ~ | tags: {}
        tags: {} | addons: {metrics-server: } | addons: {metrics-server: }
        tags: {} | addons: {metrics-server: null} | tags: {}
        charts: {c: {chart: charts/greeter, values: {a: {b: 1}}}} | charts: {c: {values: {a: {c: 2}, d: null}}} | charts: {c: {chart: charts/greeter, values: {a: {b: 1, c: 2}, d: null}}}";
    for line in table.trim().lines() {
        let parts: Vec<_> = line.trim().split(" | ").collect();
        let body = format!("{}\nenvironments: {{e: {{{}}}}}", parts[0], parts[1]);
        assert_eq!(seen(&body, &flags("e")), valid(parts[2]), "{line}");
    }
}

const TWO: &str = "\
apps: {web: {image: nginx, host: example.com}}
environments:
  staging: {name: stage, region: eu-west-1, apps: {web: {host: stage.example.com}}}
  production: {protect: true, apps: {web: {image: '${IMAGE}', replicas: many}}}
";

#[test]
fn only_the_chosen_entry_is_read_and_flags_come_on_top() {
    let overrides = Overrides {
        name: Some("spike".to_owned()),
        sets: vec!["apps.web.host=spike.example.org".to_owned()],
        ..flags("staging")
    };
    let config = seen(TWO, &overrides);
    assert_eq!(
        (&*config.name, config.region.as_deref()),
        ("spike", Some("eu-west-1"))
    );
    assert_eq!(
        config.apps["web"].host.as_deref(),
        Some("spike.example.org")
    );

    let errors = load_with(format!("{HEAD}{TWO}"), &flags("production"))
        .unwrap_err()
        .errors;
    assert_eq!(
        Vec::from_iter(errors.iter().map(|one| one.line)),
        [Some(6); 2]
    );
}

#[test]
fn what_could_reach_the_wrong_environment_is_refused() {
    let named = |name: &str, rest| Overrides {
        name: Some(name.to_owned()),
        ..rest
    };
    let in_region = Overrides {
        region: Some("eu-west-1".to_owned()),
        ..flags("production")
    };
    for (overrides, expected) in [
        (flags("stagin"), "did you mean `staging`?"),
        (flags("stage"), "did you mean `staging`?"),
        (
            Overrides {
                is_writing: true,
                ..Overrides::default()
            },
            "--env staging or --env production",
        ),
        (
            named("stage", in_region),
            "stage is the environment of `staging`",
        ),
        (on("staging"), "did you mean `stage`?"),
        (named("demo", on("stage")), "cannot be a preview"),
        (
            Overrides {
                name: None,
                ..on("stage")
            },
            "--on needs --name",
        ),
        (
            Overrides {
                entry: Some("production".to_owned()),
                ..on("stage")
            },
            "leave --env out",
        ),
    ] {
        let said = refusal(TWO, &overrides);
        assert!(said.contains(expected), "{said}");
    }
    for (body, expected) in [
        (
            "environments: {e: , f: {protect: true}}",
            "the same environment as `e`",
        ),
        (
            "apps: {web: i}\nenvironments: {e: {apps: {wbe: null}}}",
            "did you mean `web`?",
        ),
        ("environments: {e: {aps: {}}}", "did you mean `apps`?"),
        ("environments: [e]", "must be a map"),
        ("", "no `environments`"),
    ] {
        let said = refusal(body, &flags("e"));
        assert!(said.contains(expected), "{said}");
    }
    seen("environments: {e: , f: {region: eu-west-1}}", &flags("e"));
}

#[test]
fn a_preview_starts_from_its_hosts_entry() {
    let config = seen(
        &format!("network: {{nat: '${{UNSET}}'}}\nprotect: true\n{TWO}"),
        &on("stage"),
    );
    assert_eq!(
        (config.host.as_deref(), config.protect),
        (Some("stage"), false)
    );
    assert_eq!(config.region.as_deref(), Some("eu-west-1"));
    let web = &config.apps["web"];
    assert_eq!(
        (web.host.as_deref(), &*web.namespace),
        (Some("pr-1.stage.example.com"), "pr-1")
    );

    for (host, more, expected) in [
        ("'*.example.com'", "", "pr-1.example.com"),
        ("'api-${name}.example.com'", "", "api-pr-1.example.com"),
        (
            "example.com",
            "previews: {apps: {a: {host: one.example.org}}}",
            "one.example.org",
        ),
    ] {
        let config = seen(
            &format!("apps: {{a: {{image: i, host: {host}}}}}\n{more}"),
            &on("demo"),
        );
        assert_eq!(config.apps["a"].host.as_deref(), Some(expected));
    }
}

#[test]
fn a_preview_follows_its_app_behind_the_same_restrictions() {
    let body = "
apps:
  a:
    image: i
    host: example.com
    namespace: shop
    serviceAccount: uploads
    group: ${name}-admin
    annotations: {alb.ingress.kubernetes.io/inbound-cidrs: 10.0.0.0/8}
serviceAccounts:
  uploads: {namespace: shop, identity: podIdentity, role: {name: uploads}}
  autoscaler: {namespace: kube-system}";
    let config = seen(body, &on("demo"));
    let app = &config.apps["a"];
    assert_eq!(
        (app.group.as_deref(), app.annotations.len()),
        (Some("demo-admin"), 0)
    );
    assert_eq!(Vec::from_iter(config.service_accounts.keys()), ["uploads"]);
    let account = &config.service_accounts["uploads"];
    assert_eq!(
        (&*account.namespace, account.identity, &account.role.name),
        ("pr-1", Identity::Irsa, &None)
    );
    let restrictions = config.derivation.unwrap().restrictions;
    assert_eq!(
        restrictions,
        [("a".to_owned(), "inbound-cidrs".to_owned())].into()
    );
}

#[test]
fn a_preview_reads_only_the_secrets_that_the_file_gives_it() {
    let file = "
apps:
  a:
    image: i
    envFrom: {secretsManager: shop/all}
    env:
      DB: {secretsManager: shop/db, key: url}
      KEY: {parameter: /shop/key}
      OWN: {secretsManager: 'shop/${name}/own'}";
    for (previews, expected) in [
        ("", "shop/pr-1/own"),
        ("shareSecrets: [/shop/key]", "/shop/key shop/pr-1/own"),
        (
            "shareSecrets: true",
            "shop/db /shop/key shop/pr-1/own shop/all",
        ),
        (
            "apps: {a: {env: {DB: {secretsManager: test/db}}}}",
            "test/db shop/pr-1/own",
        ),
        ("apps: {a: {env: {DB: {key: other}}}}", "shop/pr-1/own"),
    ] {
        let config = seen(&format!("{file}\npreviews: {{{previews}}}"), &on("demo"));
        let read = Vec::from_iter(config.aws_secrets().into_iter().map(|(_, one)| one.id));
        assert_eq!(read.join(" "), expected);
        assert_eq!(config.warnings().len(), 4 - read.len());
    }
}

#[test]
fn a_job_runs_in_a_preview_only_if_it_cannot_reach_the_hosts_data() {
    // The keys of the job's app | those of `previews` | whether it runs.
    let table = "
        env: {URL: {secretsManager: shop/db}} | | no
        env: {URL: {secretsManager: shop/db}} | shareSecrets: true | no
        env: {URL: {secretsManager: shop/db}} | runJobs: [migrate] | yes
        env: {URL: {secretsManager: 'shop/${name}/db'}, MODE: live} | | yes
        env: {URL: {secretsManager: 'shop/${name}/db'}} | runJobs: false | no
        envFrom: {secretsManager: shop/all} | | no
        env: {DATABASE_URL: 'postgres://db.internal/shop', SITE: 'https://${name}.example.com'} | | no
        env: {DATABASE_URL: 'postgres://db.internal/${name}'} | | yes
        env: {DATABASE_URL: 'postgres://user:word@db:5432/shop'} | | yes
        env: {DB_HOST: db.internal, TOKEN: {parameter: '/${name}/token'}} | | no
        env: {DB_HOST: db.internal} | apps: {a: {env: {DB_HOST: test.internal}}} | yes
        env: {RAILS_ENV: staging} | | no
        role: [ReadOnlyAccess] | | no
        pod: {containers: [{env: [{name: A, value: 'mysql://db.internal'}]}]} | | no
        port: 80 | | yes";
    for line in table.trim().lines() {
        let parts: Vec<_> = line.split('|').map(str::trim).collect();
        let body = format!(
            "apps: {{a: {{image: i, {}}}, db: postgres}}\njobs: {{migrate: {{app: a, before: a}}}}\npreviews: {{{}}}",
            parts[0], parts[1]
        );
        assert_eq!(
            seen(&body, &on("demo")).jobs.len(),
            usize::from(parts[2] == "yes"),
            "{line}"
        );
    }
}
