//! Scripts, and the virtual clock that they run on.

mod disk;
mod output;
mod player;
mod script;
mod timeline;
mod words;

pub use disk::Disk;
pub use output::{Format, Printer, readout};
pub use player::{Happening, Sim};
pub use script::{HELP, ReplyStep, RunStep, Speed, Step, parse};
