// Package status has the words in which GitLab's clients say where a workflow stands.
package status

import (
	"cmp"
	"maps"
	"slices"
)

// Created is the status of a workflow that has had no event and no checkpoint.
const Created = "created"

var afterEvent = map[string]string{
	"start": "running", "resume": "running", "retry": "running",
	"require_input": "input_required", "require_plan_approval": "plan_approval_required", "require_tool_call_approval": "tool_call_approval_required",
	"pause": "paused", "stop": "stopped", "drop": "failed", "finish": "finished",
}

// After returns the status that an event leads to from any other, or the empty text if it is no event.
func After(event string) string { return afterEvent[event] }

// Events lists the events.
func Events() []string { return slices.Sorted(maps.Keys(afterEvent)) }

var ofChannel = map[string]string{
	"input_required": "input_required", "plan_approval_required": "plan_approval_required", "tool_call_approval_required": "tool_call_approval_required",
	"Paused": "paused", "Cancelled": "stopped", "Error": "failed", "Completed": "finished",
}

// OfChannel returns the status of a workflow with checkpoints and no event, from the value that GitLab's gateway
// gave the channel "status". It is never Created, which the gateway refuses once there is a checkpoint.
func OfChannel(value string) string { return cmp.Or(ofChannel[value], "running") }
