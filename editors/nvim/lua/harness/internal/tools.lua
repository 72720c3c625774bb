-- The tools that this Neovim runs for the agent.
local config = require("harness.internal.config")
local diagnostics = require("harness.internal.diagnostics")

local HEAD_START_MS = 2000 -- how long the editor that began a turn has to answer, before any other does
local MOST_BYTES = 4 * 1024 * 1024 -- a result fits in a request, however much of it JSON has to escape

local M = {}

---@type table<string, true> the ids of the calls that wait
local waiting = {}

---@return table<string, harness.Tool>
local function all()
  local ours = { diagnostics = config.options.diagnostics_tool and diagnostics or nil }
  return vim.tbl_extend("force", ours, config.options.tools or {})
end

---Returns the tools as the daemon takes them, or nil if there are none.
---@return table[]?
function M.offered()
  local list = {}
  for name, tool in vim.spairs(all()) do
    list[#list + 1] = { name = name, description = tool.description, inputSchema = tool.input_schema, readOnly = tool.read_only }
  end
  return list[1] and list
end

---@param conversation harness.Conversation
---@param call table
local function answer(conversation, call)
  local project, tool = conversation.project, all()[call.name]
  local ok, output = pcall(function()
    if not tool then
      error("The editor that is in use now does not have this tool.", 0)
    end
    local result = tool.run(call.input, vim.list_extend({ project.cwd }, call.addDirs or conversation.add_dirs or {}))
    local text = type(result) == "string" and result or result == nil and "" or vim.json.encode(result)
    return #text <= MOST_BYTES and text or error("The tool ran, but its result is over the limit of 4 MiB. Ask for less.", 0)
  end)
  output = (type(output) == "string" and output or vim.inspect(output)):sub(1, MOST_BYTES) -- an error may be any value
  local params = { sessionId = call.sessionId, callId = call.callId, output = output, isError = not ok }
  project:request("tool/respond", params, nil, function(err)
    return vim.startswith(err.message, "callId: ") -- the turn has stopped waiting
  end)
end

---Tells the daemon not to wait for this Neovim.
---@param conversation harness.Conversation
---@param call table
local function decline(conversation, call)
  conversation.project:request("tool/decline", { sessionId = call.sessionId, callId = call.callId }, nil, function()
    return true -- the session has been closed, or the daemon is of an earlier release
  end)
end

---Every editor gets a call's event, and gets it again with the history. So a tool that may change something
---is run only by the Neovim that began the turn, and any other answers only for a read-only one that still waits.
---@param conversation harness.Conversation
---@param event table a call, or the resolution of one
function M.receive(conversation, event)
  waiting[event.callId] = event.type == "tool_call_requested" or nil
  local began_turn = conversation.began_turn
  if waiting[event.callId] then
    local act = (began_turn or (all()[event.name] or {}).read_only) and answer or decline
    vim.defer_fn(function()
      return waiting[event.callId] and act(conversation, event)
    end, began_turn and 0 or HEAD_START_MS)
  end
end

return M
