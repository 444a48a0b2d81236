//! The formats of names, ids and other text. The limits are AWS's and Kubernetes's.

use std::fmt::Display;
use std::net::IpAddr;
use std::str::FromStr;
use std::sync::OnceLock;

use ipnet::{IpNet, Ipv4Net};
use regex_lite::Regex;

use self::Rule::{Custom, Words};
use crate::error::loose;
use crate::{
    AmiType, Amount, KubernetesVersion, NodeSubnets, Peer, Policy, Principal, Range, Seconds,
    Subnet,
};

/// Gives the text as it is stored, or says what was expected.
type Reader = fn(&str) -> Result<String, String>;

enum Rule {
    Pattern {
        max: usize,
        pattern: &'static str,
        expected: &'static str,
        compiled: OnceLock<Option<Regex>>,
    },
    Words(&'static [&'static str]),
    Custom(Reader),
}

const fn pattern(max: usize, pattern: &'static str, expected: &'static str) -> Rule {
    Rule::Pattern {
        max,
        pattern,
        expected,
        compiled: OnceLock::new(),
    }
}

macro_rules! formats {
    ($($name:ident = $rule:expr,)+) => {
        /// What a key's `x-format` and `x-keys` name.
        #[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
        pub(crate) enum Format { $($name,)+ }

        impl Format {
            fn rule(self) -> &'static Rule {
                match self { $(Self::$name => { static RULE: Rule = $rule; &RULE })+ }
            }
        }

        #[test]
        fn every_pattern_compiles() {
            for format in [$(Format::$name,)+] {
                if let Rule::Pattern { pattern, .. } = format.rule() {
                    Regex::new(pattern).unwrap();
                }
            }
        }
    };
}

const LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const LABEL_HINT: &str = "lower-case letters, digits and inner hyphens";
const DOTTED: &str = "[a-z0-9]([-.a-z0-9]*[a-z0-9])?";
const DOTTED_HINT: &str = "lower-case letters, digits, and inner hyphens and dots";
const ANY: usize = 2048;

formats! {
    Environment = pattern(63, LABEL, LABEL_HINT),
    Cluster = pattern(100, r"[0-9A-Za-z][\w-]*", "letters, digits, `-` and `_`, starting with a letter or digit"),
    Project = pattern(128, r"[\w.:/=+@-]+", "letters, digits and `_.:/=+-@`"),
    Region = pattern(ANY, r"[a-z]{2,4}(-[a-z]+)+-\d+", "a region such as us-east-1"),
    Zone = pattern(ANY, r"[a-z]{2,4}(-[a-z]+)+-\d+[a-z]", "a zone's name such as us-east-1a"),
    Account = pattern(ANY, r"\d{12}", "an account id of 12 digits"),
    Group = pattern(63, r"[0-9A-Za-z][\w-]*", "letters, digits, `-` and `_`, starting with a letter or digit"),
    Description = pattern(255, r"[\w .:/()#,@\[\]+=&;{}!$*-]+", "ASCII letters, digits, spaces and `._-:/()#,@[]+=&;{}!$*`"),
    Address = pattern(ANY, r"[a-z][\w.-]*/.+", "an address as `eksup drift` prints it, such as k8s/deployment/default/web"),
    TagKey = Custom(|text| tag(text, 1, 127)),
    TagValue = Custom(|text| tag(text, 0, 256)),

    VpcId = pattern(ANY, "vpc-[0-9a-f]+", "an id such as vpc-0a1b2c3d"),
    SubnetId = pattern(ANY, "subnet-[0-9a-f]+", "an id such as subnet-0a1b2c3d"),
    SecurityGroupId = pattern(ANY, "sg-[0-9a-f]+", "an id such as sg-0a1b2c3d"),
    AmiId = pattern(ANY, "ami-[0-9a-f]+", "an id such as ami-0a1b2c3d"),
    SnapshotId = pattern(ANY, "snap-[0-9a-f]+", "an id such as snap-0a1b2c3d"),
    LaunchTemplateId = pattern(ANY, "lt-[0-9a-f]+", "an id such as lt-0a1b2c3d"),
    ReservationId = pattern(ANY, "cr-[0-9a-f]+", "an id such as cr-0a1b2c3d"),
    Endpoint = pattern(63, DOTTED, "a short service name such as `s3` or `ecr.api`, or `required`"),
    Ipv4Cidr = Custom(|text| network(text, text.parse::<Ipv4Net>().map(IpNet::V4).ok())),
    Cidr = Custom(|text| network(text, text.parse().ok())),
    Ip = Custom(|text| text.parse::<IpAddr>().map(|_| text.into()).map_err(|_| "an IP address".into())),
    Subnet = Custom(network_or::<Subnet>),
    Peer = Custom(network_or::<Peer>),
    NodeSubnets = Custom(parsed::<NodeSubnets>),

    Arn = pattern(ANY, r"arn:aws[a-z-]*:[a-z0-9-]+:[a-z0-9-]*:\d*:\S+", "an ARN"),
    RoleArn = pattern(ANY, r"arn:aws[a-z-]*:iam::\d{12}:role/\S+", "an ARN such as arn:aws:iam::111122223333:role/NAME"),
    PolicyArn = pattern(ANY, r"arn:aws[a-z-]*:iam::(\d{12}|aws):policy/\S+", "an ARN such as arn:aws:iam::111122223333:policy/NAME"),
    InstanceProfileArn = pattern(ANY, r"arn:aws[a-z-]*:iam::\d{12}:instance-profile/\S+", "an instance profile's ARN"),
    KeyArn = pattern(ANY, r"arn:aws[a-z-]*:kms:[a-z0-9-]+:\d{12}:key/\S+", "a KMS key's ARN (not an alias or an id)"),
    BucketArn = pattern(ANY, r"arn:aws[a-z-]*:s3:::[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/\S*)?", "an ARN such as arn:aws:s3:::BUCKET/FOLDER"),
    FlowLogField = pattern(ANY, "[a-z][a-z0-9-]*", "a field's name such as pkt-srcaddr"),
    CertificateArn = pattern(ANY, r"arn:aws[a-z-]*:acm:[a-z0-9-]+:\d{12}:certificate/[\w-]+", "an ACM certificate's ARN"),
    SecretId = pattern(ANY, r"(arn:aws[a-z-]*:secretsmanager:[a-z0-9-]+:\d{12}:secret:)?[\w/+=.@!-]+", "a secret's name or ARN, such as shop/db; a key of its JSON goes in `key`"),
    ParameterId = Custom(parameter),
    ParameterName = pattern(ANY, r"(arn:aws[a-z-]*:ssm:[a-z0-9-]+:\d{12}:parameter)?(/[\w.-]+)+|[\w.-]+", "a parameter's name or ARN, such as /shop/token, without a version or label"),
    IamName = pattern(64, r"[\w+=,.@-]+", "letters, digits and `_+=,.@-`"),
    IamPath = pattern(512, r"/([\w+=,.@-]+/)*", "a path that starts and ends with `/`"),
    Alias = pattern(250, r"[\w/-]+", "letters, digits and `/_-`"),
    Sid = pattern(128, "[0-9A-Za-z]+", "letters and digits"),
    Action = pattern(ANY, r"\*|[\w-]+:[\w*?-]+", "an action such as s3:GetObject"),
    Resource = pattern(ANY, r"\*|arn:.+", "an ARN or `*`"),
    PrincipalType = pattern(ANY, "AWS|Service|Federated", "`AWS`, `Service` or `Federated`"),
    AccessPolicy = pattern(ANY, r"Amazon\w+Policy|AWS\w+", "an access policy's name such as AmazonEKSViewPolicy"),
    Issuer = pattern(ANY, r"https://[^\s?#]+", "an https:// URL without a query"),
    Policy = Custom(parsed::<Policy>),
    Principal = Custom(parsed::<Principal>),

    Addon = pattern(100, r"[a-z0-9][\w-]*", "an add-on's name such as aws-ebs-csi-driver"),
    AddonVersion = pattern(ANY, r"v\d+\.\d+\.\d+\S*", "a version such as v1.19.2-eksbuild.1"),
    InstanceType = pattern(ANY, r"[a-z][a-z0-9-]*\.[a-z0-9-]+", "an instance type such as t3.medium"),
    Device = pattern(ANY, "/dev/(xvd|sd)[a-z]{1,2}", "a device name such as /dev/xvdc"),
    Flag = pattern(ANY, r"--[a-z][^\n]*", "a flag such as --v=2"),
    ContentType = pattern(255, r#"[\w.+-]+/[\w.+-]+(; ?[\w-]+="?[\w-]+"?)*"#, "a MIME type such as text/x-shellscript"),
    AmiAlias = pattern(30, r"(al2023|al2|bottlerocket)@(latest|v[\d.]+)", "an alias such as al2023@latest"),
    Metric = pattern(ANY, "(Group|WarmPool)[A-Za-z]+", "a metric such as GroupInServiceInstances"),
    CpuManufacturer = Words(&["intel", "amd", "amazon-web-services"]),
    TerminationPolicy = Words(&["Default", "AllocationStrategy", "OldestLaunchTemplate", "ClosestToNextInstanceHour", "NewestInstance", "OldestInstance"]),
    Process = Words(&["Launch", "Terminate", "AddToLoadBalancer", "AlarmNotification", "AZRebalance", "HealthCheck", "InstanceRefresh", "ReplaceUnhealthy", "ScheduledActions"]),
    KubernetesVersion = Custom(parsed::<KubernetesVersion>),
    AmiType = Custom(parsed::<AmiType>),
    Seconds = Custom(parsed::<Seconds>),
    Range = Custom(parsed::<Range>),
    Amount = Custom(parsed::<Amount>),
    Cron = Custom(cron),
    JobSchedule = Custom(crate::job_schedule::read),
    TimeZone = Custom(time_zone),

    Label = pattern(63, LABEL, LABEL_HINT),
    // Kubernetes adds 11 characters to a CronJob's name for each of its Jobs.
    Job = pattern(52, LABEL, LABEL_HINT),
    Release = pattern(53, LABEL, LABEL_HINT),
    Service = pattern(63, "[a-z]([-a-z0-9]*[a-z0-9])?", "lower-case letters, digits and inner hyphens, starting with a letter"),
    ObjectName = pattern(253, DOTTED, DOTTED_HINT),
    IngressGroup = pattern(63, DOTTED, DOTTED_HINT),
    NamespacePattern = pattern(63, "[-a-z0-9*?]+", "a namespace, with `*` as a wildcard"),
    LabelKey = pattern(317, r"([a-z0-9]([-.a-z0-9]*[a-z0-9])?/)?[0-9A-Za-z]([\w.-]{0,61}[0-9A-Za-z])?", "a Kubernetes key such as `team` or `example.com/team`"),
    LabelValue = pattern(63, r"([0-9A-Za-z]([\w.-]*[0-9A-Za-z])?)?", "letters, digits and inner `-_.`"),
    EnvName = pattern(253, r"[A-Za-z_.-][\w.-]*", "letters, digits and `_.-`, not starting with a digit"),
    ResourceName = pattern(253, r"cpu|memory|ephemeral-storage|hugepages-\w+|[a-z0-9.-]+/[\w.-]+", "`cpu`, `memory`, `ephemeral-storage`, or a name such as nvidia.com/gpu"),
    Quantity = pattern(32, r"(\d+(\.\d+)?|\.\d+)(m|k|[MGTP]|[KMGTP]i)?", "a quantity such as 2, 250m or 512Mi"),
    Image = pattern(512, r"([A-Za-z0-9.-]+(:\d+)?/)?[a-z0-9]+([._/-]+[a-z0-9]+)*(:\w[\w.-]*)?(@sha\d+:[0-9a-f]{64,})?", "an image such as nginx:1.29 or ghcr.io/org/app:v1"),
    // A rule's pattern holds 128 characters, and the controller appends `/*`.
    Path = pattern(126, r"/|(/[\w.$~@:+&-]+)+/?", "a path prefix such as /api, without wildcards"),
    Host = pattern(128, r"(\*\.)?([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\.)+[a-z]+", "a host name such as app.example.com, without a scheme, port or path"),
    HostedZone = pattern(255, r"(/hostedzone/)?Z[A-Z0-9]+|([A-Za-z0-9]([-A-Za-z0-9]{0,61}[A-Za-z0-9])?\.)*[A-Za-z]+\.?", "a hosted zone's name, such as example.com, or its ID"),
    ProbePath = pattern(1024, "/[!-~]*", "a path such as /healthz"),
    Url = pattern(ANY, r"https?://\S+", "an http:// or https:// URL"),
}

impl Format {
    /// Gives the text as it is stored, or says what was expected.
    pub fn read(self, text: &str) -> Result<String, String> {
        match self.rule() {
            Rule::Pattern { max, .. } if text.len() > *max => {
                Err(format!("at most {max} characters"))
            }
            Rule::Pattern {
                pattern,
                expected,
                compiled,
                ..
            } => {
                let text = match self {
                    Self::Host
                    | Self::Region
                    | Self::Zone
                    | Self::InstanceType
                    | Self::Endpoint => text.to_ascii_lowercase(),
                    _ => text.to_owned(),
                };
                let regex = compiled.get_or_init(|| Regex::new(&format!("^(?:{pattern})$")).ok());
                let matches = regex.as_ref().is_some_and(|regex| regex.is_match(&text));
                if matches {
                    Ok(text)
                } else {
                    Err((*expected).to_owned())
                }
            }
            Rule::Words(words) => (words.iter().find(|word| loose(word) == loose(text)))
                .map(|word| (*word).to_owned())
                .ok_or_else(|| format!("one of {}", words.join(", "))),
            Rule::Custom(read) => read(text),
        }
    }
}

fn parsed<T: FromStr<Err = &'static str> + Display>(text: &str) -> Result<String, String> {
    Ok(text.parse::<T>()?.to_string())
}

/// AWS would silently clear host bits, and the file would then never match it.
fn network(text: &str, cidr: Option<IpNet>) -> Result<String, String> {
    match cidr {
        Some(cidr) if cidr == cidr.trunc() => Ok(text.to_owned()),
        Some(cidr) => Err(format!(
            "a CIDR without host bits, such as {}",
            cidr.trunc()
        )),
        None => Err("a CIDR such as 10.0.0.0/16".to_owned()),
    }
}

fn network_or<T: FromStr<Err = &'static str> + Display>(text: &str) -> Result<String, String> {
    let text = parsed::<T>(text)?;
    match text.parse() {
        Ok(cidr) => network(&text, Some(cidr)),
        Err(_) => Ok(text),
    }
}

fn parameter(text: &str) -> Result<String, String> {
    let id = Format::ParameterName.read(text)?;
    let path = id.split_once(":parameter").map_or(text, |(_, path)| path);
    let expected = match path.split('/').nth(1) {
        _ if path.starts_with("/aws/reference/secretsmanager/") => "`secretsManager` for a secret",
        Some("aws") => "a parameter of your own, as AWS does not describe its public ones",
        Some("eksup") => "a parameter outside /eksup/, all of which `eksup list` reads",
        _ => return Ok(id),
    };
    Err(expected.to_owned())
}

/// IAM's character set is the narrowest, and every tag reaches a role.
fn tag(text: &str, min: usize, max: usize) -> Result<String, String> {
    if !(min..=max).contains(&text.chars().count()) {
        return Err(format!("{min} to {max} characters"));
    }
    if !text
        .chars()
        .all(|c| c.is_alphanumeric() || " _.:/=+-@".contains(c))
    {
        return Err(
            "only letters, digits, spaces and `_.:/=+-@`, as IAM allows no more".to_owned(),
        );
    }
    if text.trim() != text {
        return Err("no space at either end, as EC2 would drop it".to_owned());
    }
    Ok(text.to_owned())
}

/// Not by `croner`, which refuses a range that wraps, such as `FRI-MON`, and takes `L` and `@daily`,
/// which are not Unix cron.
fn cron(text: &str) -> Result<String, String> {
    const MONTHS: &str = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC";
    const DAYS: &str = "SUN MON TUE WED THU FRI SAT";
    let limits = [
        (0..=59, ""),
        (0..=23, ""),
        (1..=31, ""),
        (1..=12, MONTHS),
        (0..=7, DAYS),
    ];
    let fields: Vec<_> = text.split_whitespace().collect();
    let valid = fields.iter().zip(&limits).all(|(field, (numbers, names))| {
        let value = |value: &str| {
            value
                .parse::<u32>()
                .is_ok_and(|number| numbers.contains(&number))
                || names
                    .split_whitespace()
                    .any(|name| name.eq_ignore_ascii_case(value))
        };
        field.split(',').all(|term| {
            let (range, step) = term.split_once('/').unwrap_or((term, "1"));
            step.parse::<u32>().is_ok_and(|step| step > 0)
                && (range == "*" || range.splitn(2, '-').all(value))
        })
    });
    if valid && fields.len() == limits.len() {
        Ok(fields.join(" "))
    } else {
        Err("minute, hour, day, month and weekday, such as `0 19 * * MON-FRI`".to_owned())
    }
}

fn time_zone(text: &str) -> Result<String, String> {
    let database = jiff::tz::db();
    match database.get(text) {
        Ok(zone) => Ok(zone.iana_name().unwrap_or(text).to_owned()),
        // A slim container has no zone database. AWS then has the last word.
        Err(_) if database.is_definitively_empty() => Ok(text.to_owned()),
        Err(_) => Err("an IANA time zone such as Europe/Paris".to_owned()),
    }
}
