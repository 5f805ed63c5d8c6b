//! The crate, through its public API.
#![cfg(test)]

mod fence;
mod flags;
mod html;
mod office;
mod pdf;
mod picture;
mod text;
mod tokens;
