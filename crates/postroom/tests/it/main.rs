//! The binary, driven over stdio by an MCP client, against real mail servers.
#![cfg(test)]

mod attachments;
mod commands;
mod drafts;
mod host;
mod listing;
mod organising;
mod reading;
mod rules;
mod sending;
