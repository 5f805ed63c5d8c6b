//! The binary, driven over stdio by an MCP client, against real mail servers.
#![cfg(test)]

mod attachments;
mod calendar;
mod commands;
mod contacts;
mod docs;
mod drafts;
mod faults;
mod host;
mod limits;
mod listing;
mod organising;
mod reading;
mod routes;
mod rules;
mod sending;
mod setup;
