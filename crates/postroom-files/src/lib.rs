//! Moves files to and from MCP tools without passing them through a model.
