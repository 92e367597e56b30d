//! The lifecycle's tests, and the tools that other modules' tests need from it.

mod manual_clock;
mod state;
