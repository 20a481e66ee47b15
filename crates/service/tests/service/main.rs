//! The service and its client over loopback, each test on a port of its own. One binary, so that it is linked once.

mod answers;
mod bad_input;
mod client;
mod harness;
mod limits;
mod listener;
mod mounting;
mod scheduling;
