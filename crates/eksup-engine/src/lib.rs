//! The reconciler: a graph of desired resources, an inventory of live ones, a pure planner
//! between them, and an executor that carries a plan out. It knows nothing of AWS.
//!
//! This crate serves the `eksup` binary and has no stable interface.

mod address;
mod change;
mod duplicates;
mod erased;
mod event;
mod execute;
mod fault;
mod fields;
mod graph;
mod inventory;
mod kind;
mod memory;
mod observe;
mod pace;
mod plan;
mod provider;
mod registry;

pub use address::Address;
pub use change::{Action, Cause, Change, Changes, Effect, FieldChange, Hazard, Risk};
pub use event::{Activity, Event, Outcome, Timing};
pub use execute::{Gate, Run, Step};
pub use fault::{Class, Fault, Result, root_cause, unless_denied};
pub use fields::{Field, Fields, LastApplied, REDACTED};
pub use graph::{Dependency, Graph, Input, Ref, Resolver, Values};
pub use inventory::{Inventory, Live, Resource, Status};
pub use kind::{Kind, Replacement, Stage, UNKNOWN, Usual, unknown};
pub use memory::{Footprint, Memory};
pub use observe::{Observer, Pass, Purpose};
pub use pace::Pace;
pub use plan::{Known, Plan, Planned, Remark};
pub use provider::{Probe, Provider, Releaser, Removal, Sweeper};
pub use registry::Registry;
