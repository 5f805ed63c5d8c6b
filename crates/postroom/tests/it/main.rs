//! The binary, driven over stdio by an MCP client, against real mail servers.
#![cfg(test)]

mod approval;
mod attachments;
mod calendar;
mod cancelling;
mod commands;
mod contacts;
mod docs;
mod drafts;
mod faithful;
mod faults;
mod host;
mod limits;
mod listing;
mod organising;
mod raw_host;
mod reading;
mod routes;
mod rules;
mod sending;
mod setup;
