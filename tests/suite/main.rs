//! Tests through the public interface, in one binary so that they link once.
mod reading;
mod smooth;
