-- How events read in the buffer.
local verification = require("harness.internal.verification")

local LINES_SHOWN, BYTES_READ = 10, 4000

local M = {}

---@param text string
---@return string
local function indented(text)
  return "    " .. vim.trim(text):gsub("\n", "\n    ")
end

---Writes a cost, which is never rounded down to nothing.
---@param amount number
---@return string
local function dollars(amount)
  return ("$%.4f"):format(amount > 0 and math.max(amount, 0.0001) or 0)
end

---@param event table
---@return string
local function verdict(event)
  if event.status == "cancelled" then
    local crashed = event.error and vim.startswith(event.error.message, "The daemon ended")
    return crashed and "Stopped by a crash, and may have changed files" or "Stopped"
  elseif event.taskDone then
    return "Task done" .. (event.taskCaveat and ", but " .. event.taskCaveat or "")
  elseif event.task_id then
    return "Task not done: " .. (event.taskReason or event.status)
  end
  return event.status == "succeeded" and "Finished" or "Failed: " .. (event.error and event.error.message or event.status)
end

---Returns the end of what a command printed, where its result is, with no colour codes or lines that were written over.
---@param output string
---@return string
local function tail(output)
  local plain = output:sub(-BYTES_READ):gsub("^[\128-\191]+", ""):gsub("\27%[[%d;?]*%a", ""):gsub("\r+\n", "\n")
  local lines = vim.tbl_map(function(line)
    return line:reverse():match("^\r*([^\r]*)"):reverse()
  end, vim.split(vim.trim(plain), "\n"))
  local cut = (#lines > LINES_SHOWN or #output > BYTES_READ) and "…\n" or ""
  return cut .. table.concat(lines, "\n", math.max(#lines - LINES_SHOWN + 1, 1))
end

---Describes a tool call, and what has come of it so far.
---@param started table
---@param result? { ok?: boolean, output: string }
---@return string
function M.call(started, result)
  local name = started.command and "`" .. started.command .. "`" or started.title ~= "" and started.title or started.name
  local failed = result and result.ok == false
  local output = result and (failed or started.kind == "execute") and tail(result.output) or ""
  return "* " .. name .. (failed and " failed" or "") .. (output ~= "" and "\n\n" .. indented(output) or "")
end

---@param question table
---@param option string
---@return string
function M.option(question, option)
  local description = (question.descriptions or {})[vim.fn.index(question.options, option) + 1] or ""
  return description ~= "" and option .. ": " .. description:gsub("%s+", " ") or option
end

---@param event table
---@return string
function M.plan(event)
  local marks = { completed = "x", in_progress = ">" }
  return table.concat(vim.tbl_map(function(step)
    return ("- [%s] %s"):format(marks[step.state] or " ", (step.text:gsub("%s+", " ")))
  end, event.steps), "\n")
end

---Says how full the agent's context is.
---@param event table
---@return string
function M.context(event)
  local window = event.windowTokens or 0
  return window > 0 and ("context %d%%"):format(math.ceil(100 * event.usedTokens / window))
    or ("context %dk"):format(math.ceil(event.usedTokens / 1000))
end

---An event that is not listed, or that gives nil, is not shown.
---@type table<string, fun(event: table): string?>
M.events = {
  iteration_started = function(event)
    local who = event.worker and (" (%s, %s)"):format(event.worker, event.agent) or ""
    return event.task_id and ("## Task %s: %s%s"):format(event.task_id, event.title or "", who)
  end,
  user_message = function(event)
    return "> " .. event.text:gsub("\n", "\n> ")
  end,
  session_configured = function(event)
    return ("_The mode is %s._"):format(event.permissionMode)
  end,
  session_rewound = function(event)
    return ("# The conversation went back to before turn %d"):format(event.iteration)
  end,
  compacted = function()
    return "_The agent shortened its context._"
  end,
  plan_proposed = function() -- its text has just come as a message
    return "**Carry out this plan?** `:Harness approve`, or `ask` for a change"
  end,
  message_queued = function(event)
    return "_Goes after this turn:_\n> " .. event.text:gsub("\n", "\n> ")
  end,
  message_returned = function(event)
    return "_This never reached the model:_\n\n" .. indented(event.text)
  end,
  message_abandoned = function()
    return "_The agent lost its connection, and starts its message again._"
  end,
  permission_requested = function(event)
    local lines = { event.command or event.title }
    if not event.command and #(event.changes or {}) == 0 then
      table.insert(lines, event.name .. " " .. vim.json.encode(event.input or vim.empty_dict()))
    end
    for _, change in ipairs(event.changes or {}) do
      local options = { ctxlen = 2 }
      table.insert(lines, change.path .. "\n" .. (vim.text.diff or vim.diff)(change.oldText or "", change.newText or "", options))
    end
    if event.reason then -- on one line and above the call, so that it can neither pass for the call nor push it away
      table.insert(lines, 1, "The agent's reason: " .. event.reason:gsub("%s+", " "))
    end
    if event.always then
      table.insert(lines, ("Always allows %s, for this session."):format(event.always))
    end
    local question = event.unsandboxed and "**Allow this outside the sandbox?**" or "**Allow this?**"
    local answers = " `:Harness allow`, `always` or `deny`" .. (event.editable and "; `edit` changes it first" or "")
    return question .. answers .. "\n\n" .. indented(table.concat(lines, "\n"))
  end,
  permission_resolved = function(event)
    if event.unanswered then
      return "_Nobody answered, so it was not allowed._"
    elseif event.input then
      local command = type(event.input.command) == "string" and event.input.command
      return "_Allowed as you edited it:_\n\n" .. indented(command or vim.json.encode(event.input))
    end
    return event.decision == "deny" and "_Denied._" or "_Allowed._"
  end,
  question_requested = function(event)
    local question = event.questions[1] or { text = "A question", options = {} }
    local lines = vim.tbl_map(function(option)
      return "\n- " .. M.option(question, option)
    end, question.options)
    return ("**%s** `:Harness answer`%s"):format(question.text, table.concat(lines))
  end,
  question_resolved = function(event)
    return event.unanswered and "_Nobody answered._" or event.answers and "_Answered._" or "_Declined to answer._"
  end,
  fallback_selected = function(event)
    return ("_Moving from %s to %s._ %s"):format(event.from, event.to, event.error and event.error.message or "")
  end,
  error = function(event)
    return not event.runId and "**Error:** " .. event.message or nil -- a run's is repeated by its run_stopped
  end,
  gate_finished = function(event)
    return ("Gate `%s` %s"):format(event.command, event.ok and "passed" or "failed:\n\n" .. indented(event.output))
  end,
  notice = function(event)
    return ("_%s_"):format(event.message)
  end,
  iteration_finished = function(event)
    local level, findings = verification(event.verification)
    local parts = { verdict(event), level }
    parts[#parts + 1] = event.filesChanged and ("%d file(s) changed"):format(event.filesChanged)
    parts[#parts + 1] = event.costUsd and dollars(event.costUsd)
    return "— " .. table.concat(parts, " · ") .. findings
  end,
  run_paused = function()
    return "# Paused"
  end,
  run_resumed = function()
    return "# Resumed"
  end,
  run_stopped = function(event)
    return ("# Run ended: %s%s"):format(event.reason, event.message and "\n\n" .. event.message or "")
  end,
}

return M
