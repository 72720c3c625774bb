-- Takes :Harness to its project and its command.
local Project = require("harness.internal.project")
local commands = require("harness.internal.commands")
local host = require("harness.internal.host")
local report = require("harness.internal.report")

local COMPLETION_WAIT_MS = 3000

local M = {}

---@type table<string, harness.Project>
local projects = {}

local keys = { i = "ask", a = "allow", A = "always", d = "deny", ["<C-c>"] = "stop" }

vim.api.nvim_create_autocmd({ "ExitPre", "VimLeavePre" }, {
  desc = "Say which runs go on",
  callback = function(fired)
    local seen = #vim.api.nvim_list_uis() > 0
    if fired.event == (seen and "ExitPre" or "VimLeavePre") then
      vim.iter(vim.tbl_values(projects)):each(seen and host.offer_to_stop or host.say_it_goes_on)
    end
  end,
})

---Returns the project whose buffer has the cursor, else that of the working directory.
---@return harness.Project
local function current_project()
  for _, project in pairs(projects) do
    if project.view.buffer == vim.api.nvim_get_current_buf() then
      return project
    end
  end
  local cwd = vim.fn.getcwd()
  projects[cwd] = projects[cwd] or Project.new(cwd, vim.tbl_map(function(word)
    return "<Cmd>Harness " .. word .. "<CR>"
  end, keys))
  return projects[cwd]
end

M.current_project = current_project

---@param first integer
---@param last integer
---@return table
local function selection(first, last)
  return {
    type = "text",
    text = table.concat(vim.api.nvim_buf_get_lines(0, first - 1, last, true), "\n"),
    path = vim.fn.expand("%:."),
    range = { startLine = first, endLine = last },
  }
end

---@param command { args: string, range: integer, line1: integer, line2: integer }
function M.run(command)
  local word, text = vim.trim(command.args):match("^(%S*)%s*(.*)$")
  local ok, err = pcall(function()
    if word == "" then
      current_project():connect() -- a command that needs the daemon reports its absence
      return current_project().view:show()
    elseif not commands[word] then
      error(("There is no command %s. Try: %s"):format(word, table.concat(M.complete("", ""), ", ")), 0)
    end
    commands[word](current_project(), text, command.range > 0 and selection(command.line1, command.line2) or nil)
  end)
  if not ok then
    report(err)
  end
end

---Completion can't be called back, so this waits a little for an agent that has not named its commands yet.
---@param project harness.Project
---@return string[]
local function agents_commands(project)
  local conversation = project.conversation
  if not conversation.commands then
    project:request("session/open", project:with_agent({ ephemeral = true }), function(opened)
      local session = { sessionId = opened.sessionId }
      local function settle(result)
        conversation.commands = result.commands or {}
        project:request("session/close", session)
      end
      project:request("session/commands", session, settle, settle)
    end)
    vim.wait(COMPLETION_WAIT_MS, function()
      return conversation.commands ~= nil
    end)
  end
  return vim.tbl_map(function(command)
    return "/" .. command.name
  end, conversation.commands or {})
end

---@param lead string
---@param line string
---@return string[]
function M.complete(lead, line)
  local words = line:match("Harness%s+%S+%s") and {} or vim.tbl_keys(commands)
  if line:match("Harness%s+ask%s+/%S*$") then
    words = agents_commands(current_project())
  end
  table.sort(words)
  return vim.tbl_filter(function(word)
    return vim.startswith(word, lead)
  end, words)
end

return M
