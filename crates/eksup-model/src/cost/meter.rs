use std::fmt;

use super::HOURS_A_MONTH;

/// The operations that stand for each system with no further software.
const LINUX: (&str, &str) = ("operation", "RunInstances");
const WINDOWS: (&str, &str) = ("operation", "RunInstances:0002");

/// A thing that AWS bills by time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Meter {
    ControlPlane,
    /// What is added to the control plane's price once its version leaves standard support.
    ExtendedSupport,
    /// What a tier above the standard one adds to the control plane's price.
    Tier(String),
    NatGateway,
    PublicAddress,
    /// An interface endpoint in one zone.
    Endpoint,
    LoadBalancer,
    /// A Spot instance is given the on-demand price, which is the most that it can cost.
    Instance {
        kind: String,
        is_spot: bool,
    },
    /// The same, with its licence.
    WindowsInstance {
        kind: String,
        is_spot: bool,
    },
    /// What Auto Mode adds to an instance of this type, Spot or not.
    AutoModeFee(String),
    /// A gibibyte of this type.
    Volume(String),
    /// Something whose price cannot be known beforehand.
    Unpriced(String),
}

/// How to find a meter in the Pricing API.
#[derive(Clone, Debug, PartialEq)]
pub struct Product {
    pub service: &'static str,
    /// Without the region's prefix.
    pub usage_type: String,
    pub attributes: Vec<(&'static str, &'static str)>,
    /// The hours in the unit that it is priced by.
    pub hours: f64,
}

impl Product {
    /// Tells it from every other. An instance's usage type is the same for each system.
    pub fn key(&self) -> String {
        match self.attributes.contains(&WINDOWS) {
            true => format!("{} {}", self.usage_type, WINDOWS.1),
            false => self.usage_type.clone(),
        }
    }
}

impl Meter {
    pub fn product(&self) -> Option<Product> {
        let hourly = |service, usage_type: &str| Product {
            service,
            usage_type: usage_type.to_owned(),
            attributes: Vec::new(),
            hours: 1.0,
        };
        let instance = |kind: &str, system| Product {
            attributes: vec![
                system,
                ("tenancy", "Shared"),
                ("capacitystatus", "Used"),
                ("marketoption", "OnDemand"),
            ],
            ..hourly("AmazonEC2", &format!("BoxUsage:{kind}"))
        };
        Some(match self {
            Self::ControlPlane => hourly("AmazonEKS", "AmazonEKS-Hours:perCluster"),
            Self::ExtendedSupport => hourly("AmazonEKS", "AmazonEKS-Hours:extendedSupport"),
            Self::NatGateway => hourly("AmazonEC2", "NatGateway-Hours"),
            Self::PublicAddress => hourly("AmazonVPC", "PublicIPv4:InUseAddress"),
            Self::Endpoint => hourly("AmazonVPC", "VpcEndpoint-Hours"),
            Self::LoadBalancer => Product {
                attributes: vec![("productFamily", "Load Balancer-Application")],
                ..hourly("AWSELB", "LoadBalancerUsage")
            },
            Self::Instance { kind, .. } => instance(kind, LINUX),
            Self::WindowsInstance { kind, .. } => instance(kind, WINDOWS),
            Self::AutoModeFee(kind) => {
                hourly("AmazonEKS", &format!("EKS-Auto:{kind}-management-hours"))
            }
            Self::Volume(kind) => {
                let billed_as = if kind == "io1" { "piops" } else { kind };
                Product {
                    hours: HOURS_A_MONTH,
                    ..hourly("AmazonEC2", &format!("EBS:VolumeUsage.{billed_as}"))
                }
            }
            Self::Tier(_) | Self::Unpriced(_) => return None,
        })
    }
}

impl fmt::Display for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ControlPlane => f.write_str("control plane"),
            Self::ExtendedSupport => f.write_str("extended support"),
            Self::NatGateway => f.write_str("NAT gateway"),
            Self::PublicAddress => f.write_str("public IPv4 address"),
            Self::Endpoint => f.write_str("VPC endpoint in a zone"),
            Self::LoadBalancer => f.write_str("load balancer"),
            Self::Instance { kind, is_spot } => {
                let market = if *is_spot {
                    " (Spot, at the on-demand price)"
                } else {
                    ""
                };
                write!(f, "{kind}{market}")
            }
            Self::WindowsInstance { kind, is_spot } => {
                let (kind, is_spot) = (format!("{kind} with Windows"), *is_spot);
                Self::Instance { kind, is_spot }.fmt(f)
            }
            Self::Tier(tier) => write!(f, "control plane's {tier}"),
            Self::AutoModeFee(kind) => write!(f, "Auto Mode fee for {kind}"),
            Self::Volume(kind) => write!(f, "GiB of {kind}"),
            Self::Unpriced(what) => f.write_str(what),
        }
    }
}
