//! The MCP client, without a runtime.
