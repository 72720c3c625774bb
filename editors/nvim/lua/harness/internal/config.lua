-- What setup() was given.

---@class harness.Tool
---@field run fun(input: table, folders: string[]): any returns text or a value for JSON, or raises an error
---@field description? string
---@field input_schema? table a JSON Schema of an object
---@field read_only? boolean it changes nothing

---@class harness.Options
---@field command? string the daemon: a name or a path
---@field attach? boolean whether work goes on when Neovim ends
---@field agent? string
---@field model? string
---@field permission_mode? "plan"|"ask"|"accept_edits"|"unattended"|"bypass"
---@field budget_usd? number the most that a run may spend
---@field system_prompt? string added to the agent's own, in each new conversation
---@field replace_system_prompt? boolean it takes the place of the agent's own
---@field diagnostics_tool? boolean whether the agent may read the editor's errors and warnings
---@field tools? table<string, harness.Tool> by their names

local M = {}

M.MODES = { "plan", "ask", "accept_edits", "unattended", "bypass" }
M.TYPES = {
  command = "string",
  attach = "boolean",
  agent = "string",
  model = "string",
  permission_mode = "string",
  budget_usd = "number",
  system_prompt = "string",
  replace_system_prompt = "boolean",
  diagnostics_tool = "boolean",
  tools = "table",
}
local TOOL_TYPES = { run = "function", description = "string", input_schema = "table", read_only = "boolean" }

---@type harness.Options
M.options = { command = "harnessd", attach = vim.fn.has("win32") == 0, diagnostics_tool = true }

---@param tools table
---@return string?
local function fault_in_tools(tools)
  for name, tool in pairs(tools) do
    if type(name) ~= "string" or type(tool) ~= "table" or not tool.run then
      return "must be written as { name = { run = function(input) … end } }"
    end
    for key, value in pairs(tool) do
      if type(value) ~= TOOL_TYPES[key] then
        local wanted = TOOL_TYPES[key] and "a " .. TOOL_TYPES[key] or "one of run, description, input_schema and read_only"
        return ("has %s.%s, which is not %s"):format(name, key, wanted)
      end
    end
  end
end

---@param key any
---@param value any
---@return string?
local function fault(key, value)
  if not M.TYPES[key] then
    return "is not an option. They are: " .. table.concat(vim.fn.sort(vim.tbl_keys(M.TYPES)), ", ")
  elseif type(value) ~= M.TYPES[key] then
    return ("must be a %s, not %s"):format(M.TYPES[key], vim.inspect(value))
  elseif key == "permission_mode" and not vim.list_contains(M.MODES, value) then
    return "must be one of: " .. table.concat(M.MODES, ", ")
  elseif key == "budget_usd" and value <= 0 then
    return "must be above 0"
  elseif key == "tools" then
    return fault_in_tools(value)
  end
end

---Takes all of the options or none: a misspelt budget or mode must not pass for one that is in force.
---@param options harness.Options
function M.set(options)
  for key, value in pairs(options) do
    local problem = fault(key, value)
    if problem then
      error(("harness.setup: %s %s"):format(key, problem), 0)
    end
  end
  M.options = vim.tbl_extend("force", M.options, options)
end

return M
