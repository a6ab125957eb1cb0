package mcp.tools

default allow = false

allow if {
	input.operation == "mcp_call_tool"
	input.server == "minizinc"
	input.tool == "solve_constraint"
}
