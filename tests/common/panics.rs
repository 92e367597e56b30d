//! Raising and catching panics on purpose.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// Panics with `text`, bypassing the panic hook so that nothing is printed.
pub fn throw(text: &'static str) -> ! {
    resume_unwind(Box::new(text))
}

/// The text of the panic that `f` must raise.
#[track_caller]
pub fn panic_message<R>(f: impl FnOnce() -> R) -> String {
    match catch_unwind(AssertUnwindSafe(f)) {
        Ok(_) => panic!("expected a panic, but the call returned"),
        Err(payload) => payload_text(&*payload),
    }
}

#[track_caller]
pub fn payload_text(payload: &(dyn Any + Send)) -> String {
    let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
    let text = literal.or_else(|| payload.downcast_ref::<String>().cloned());
    text.expect("the panic's payload is not text")
}

/// Panics with "bomb" when dropped.
#[derive(Debug)]
pub struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        throw("bomb");
    }
}
