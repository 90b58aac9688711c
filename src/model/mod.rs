//! A model of the world around the planner.

pub mod cast;
