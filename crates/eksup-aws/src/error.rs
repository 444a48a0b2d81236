//! From the SDK's errors to faults. Codes that mean one thing everywhere are classed here; the rest
//! are named at the call, through [`OrFault`].

use std::error::Error;

use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::{ErrorMetadata, ProvideErrorMetadata};
use aws_smithy_types::error::operation::BuildError;
use eksup_engine::{Class, Fault, Result, root_cause};

const LOG_IN_HINT: &str = "sign in (`aws login` or `aws sso login`), pass --profile, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";

const THROTTLED: &[&str] = &[
    "PriorRequestNotComplete",
    "RequestLimitExceeded",
    "RequestThrottled",
    "RequestThrottledException",
    "Throttling",
    "ThrottlingException",
    "TooManyRequestsException",
    "TooManyUpdates",
];
const DENIED: &[&str] = &[
    "AccessDenied",
    "AccessDeniedException",
    "UnauthorizedOperation",
];
const EXPIRED: &[&str] = &["ExpiredToken", "ExpiredTokenException", "RequestExpired"];
const UNRECOGNISED: &[&str] = &[
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
];
const BLOCKED: &[&str] = &[
    "ConcurrentModification",
    "DependencyViolation",
    "OperationAbortedException",
];

/// A reply as a [`Result`], and what particular error codes mean at one call.
pub(crate) trait OrFault<T>: Sized {
    fn or_fault(self) -> Result<T>;

    /// Gives a fault with one of `codes` the class `class`.
    fn class_on(self, class: Class, codes: &[&str]) -> Result<T> {
        match self.or_fault() {
            Err(fault) if fault.has_code(codes) => Err(fault.with_class(class)),
            other => other,
        }
    }

    /// The same, where AWS uses one code for many things and only the message tells them apart.
    fn class_on_text(self, class: Class, code: &str, fragments: &[&str]) -> Result<T> {
        let says = |fault: &Fault| fragments.iter().any(|text| fault.message.contains(text));
        match self.or_fault() {
            Err(fault) if fault.has_code(&[code]) && says(&fault) => Err(fault.with_class(class)),
            other => other,
        }
    }

    /// `None` for a fault with one of `codes`: not found, or already done.
    fn none_on(self, codes: &[&str]) -> Result<Option<T>> {
        match self.or_fault() {
            Err(fault) if fault.has_code(codes) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Retries for a while: an input that was just made may not be visible yet.
    fn lagging_on(self, codes: &[&str]) -> Result<T> {
        self.class_on(Class::Lagging, codes)
    }

    /// The name is taken, perhaps by an earlier attempt whose reply was lost.
    fn exists_on(self, codes: &[&str]) -> Result<T> {
        self.class_on(Class::Exists, codes)
    }

    /// Retries for a long while: something else must finish or go first.
    fn blocked_on(self, codes: &[&str]) -> Result<T> {
        self.class_on(Class::Blocked, codes)
    }
}

impl<T> OrFault<T> for Result<T> {
    fn or_fault(self) -> Self {
        self
    }
}

impl<T, E: ProvideErrorMetadata + Error + 'static> OrFault<T>
    for std::result::Result<T, SdkError<E, HttpResponse>>
{
    fn or_fault(self) -> Result<T> {
        self.map_err(|error| {
            let failure = Failure {
                code: error.code(),
                message: error.message(),
                status: error
                    .raw_response()
                    .map(|response| response.status().as_u16()),
                cause: match &error {
                    SdkError::ServiceError(_) => Cause::Answered,
                    SdkError::ConstructionFailure(_) => Cause::NeverSent,
                    _ => Cause::Unanswered,
                },
            };
            failure.into_fault(std::any::type_name::<E>(), &error)
        })
    }
}

/// For the `build()` of a request's parts.
impl<T> OrFault<T> for std::result::Result<T, BuildError> {
    fn or_fault(self) -> Result<T> {
        self.map_err(|error| Fault::fatal(format!("a request could not be built: {error}")))
    }
}

#[derive(PartialEq)]
enum Cause {
    Answered,
    Unanswered,
    NeverSent,
}

struct Failure<'a> {
    code: Option<&'a str>,
    message: Option<&'a str>,
    status: Option<u16>,
    cause: Cause,
}

impl Failure<'_> {
    fn into_fault(self, error_type: &str, error: &(dyn Error + 'static)) -> Fault {
        let causes = || std::iter::successors(Some(error), |error| (*error).source());
        if let Some(own) = causes().find_map(|cause| cause.downcast_ref::<Fault>()) {
            return own.clone();
        }
        if let Some(credentials) =
            causes().find_map(|cause| cause.downcast_ref::<CredentialsError>())
        {
            return credentials_fault(credentials);
        }

        let (service, operation) = action_of(error_type);
        let detail = match (self.code, self.message, self.status) {
            (Some(code), Some(message), _) => format!("{code}: {}", without_encoded_blob(message)),
            (Some(code), None, _) => code.to_owned(),
            (None, _, Some(status)) if self.cause == Cause::Answered => {
                format!("HTTP status {status}")
            }
            (None, ..) => root_cause(error),
        };
        let mut fault = Fault::fatal(format!("{service}:{operation} failed: {detail}"));
        fault.code = self.code.map(str::to_owned);
        let uncertain = if is_read(operation) {
            Class::Transient
        } else {
            Class::Ambiguous
        };
        if fault.has_code(THROTTLED) || self.status == Some(429) {
            fault.with_class(Class::Transient)
        } else if fault.has_code(EXPIRED) {
            Fault {
                message: "the AWS credentials have expired".to_owned(),
                ..fault
            }
            .with_hint(LOG_IN_HINT)
        } else if fault.has_code(UNRECOGNISED) {
            Fault {
                message: format!("AWS does not accept these credentials ({detail})"),
                ..fault
            }
            .with_hint(LOG_IN_HINT)
        } else if fault.has_code(DENIED) {
            fault.with_class(Class::Denied).with_hint(format!(
                "allow {service}:{operation}; `eksup policy` prints all that this file needs"
            ))
        } else if fault.has_code(BLOCKED) {
            fault.with_class(Class::Blocked)
        } else if self.cause == Cause::Unanswered {
            fault
                .with_class(uncertain)
                .with_hint("check the network, the proxy settings and the region's name")
        } else if self.status.is_some_and(|status| status >= 500) {
            fault.with_class(uncertain)
        } else {
            fault
        }
    }
}

pub(crate) fn credentials_fault(error: &CredentialsError) -> Fault {
    if matches!(error, CredentialsError::CredentialsNotLoaded(_)) {
        return Fault::fatal("no AWS credentials were found").with_hint(LOG_IN_HINT);
    }
    // A refusal by STS ends in its metadata, which prints as a Rust struct.
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    let refusal = causes.find_map(|cause| {
        let reply = cause.downcast_ref::<ErrorMetadata>()?;
        let message = reply.message().unwrap_or("no reason was given");
        Some(format!("{}: {message}", reply.code()?))
    });
    let cause = refusal.unwrap_or_else(|| root_cause(error));
    Fault::fatal(format!("AWS credentials could not be loaded: {cause}")).with_hint(LOG_IN_HINT)
}

/// The IAM service prefix and the operation, from a name such as `aws_sdk_ec2::…::CreateVpcError`.
fn action_of(error_type: &str) -> (&str, &str) {
    let service = error_type
        .split("::")
        .next()
        .unwrap_or_default()
        .trim_start_matches("aws_sdk_");
    let operation = error_type
        .rsplit("::")
        .next()
        .unwrap_or_default()
        .trim_end_matches("Error");
    let service = match service {
        "cloudwatchlogs" => "logs",
        "elasticloadbalancingv2" => "elasticloadbalancing",
        "eventbridge" => "events",
        other => other,
    };
    (service, operation)
}

pub(crate) fn is_read(operation: &str) -> bool {
    ["Describe", "Get", "List", "Lookup"]
        .iter()
        .any(|verb| operation.starts_with(verb))
}

/// EC2 ends a denial with a kilobyte that only another API call can decode.
fn without_encoded_blob(message: &str) -> &str {
    message
        .split(" Encoded authorization failure message")
        .next()
        .unwrap_or(message)
}
