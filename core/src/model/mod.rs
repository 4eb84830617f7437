//! Typed MCP messages.
