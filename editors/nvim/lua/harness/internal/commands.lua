-- The words that follow :Harness.
local View = require("harness.internal.view")
local config = require("harness.internal.config")
local describe = require("harness.internal.describe")
local json_answer = require("harness.internal.json_answer")
local paths_in = require("harness.internal.paths_in")
local slip = require("harness.internal.slip")
local verification = require("harness.internal.verification")

local THAT_IS_ALL = {} -- the item that ends a choice of several

---@alias harness.Command fun(project: harness.Project, text: string, selection: table?)

---@type table<string, harness.Command>
local commands = vim.deepcopy(require("harness.internal.history"))

function commands.ask(project, text, selection)
  if text == "" then
    return vim.ui.input({ prompt = "Ask: ", default = project.conversation.draft }, function(typed)
      if typed and vim.trim(typed) ~= "" then
        commands.ask(project, typed, selection)
      end
    end)
  end
  project.conversation.draft = nil
  if (text .. " "):find("^/compact%s") then -- an agent that lacks it would be paid to read it
    return commands.compact(project, vim.trim(text:sub(#"/compact" + 1)))
  end
  project.conversation:say(text, selection and { selection })
  project.view:show()
end

function commands.json(project, text, selection)
  local file, question = text:match("^(.-[^\\])%s+(.+)$")
  if not file then
    error("json takes the file of a JSON Schema, and then a message", 0)
  end
  json_answer.ask(project, question, paths_in(file)[1], selection and { selection }, function(_, json)
    return json and View.split("json", json) -- a failure has been shown already
  end)
  project.view:show()
end

function commands.agent(project, text)
  if text ~= "" then
    local agent, model = unpack(vim.split(text, "%s+"))
    project.choice = { agent = agent, model = model }
    project.conversation.commands = nil
    if not model then -- a step names a model but can't unset one, so that is done here
      return project.conversation:configure({ model = "" })
    end
    return project:request("agents/compatibility", project.choice, function(found)
      local cure = found.fallbackModel and (" Try `:Harness agent %s %s`."):format(agent, found.fallbackModel) or ""
      return found.status == "unsupported" and project.view:say(("**%s**%s"):format(found.reason, cure))
    end)
  end
  project:request("agents/list", {}, function(result)
    local names = vim.iter(result.agents):map(function(agent)
      return agent.installed and agent.name or nil
    end)
    -- Scheduled, since no event is read while a prompt is open in a reply's callback.
    vim.schedule_wrap(vim.ui.select)(names:totable(), { prompt = "Agent" }, function(name)
      return name and commands.agent(project, name)
    end)
  end)
end

function commands.mode(project, text)
  if not vim.list_contains(config.MODES, text) then
    error("mode takes one of: " .. table.concat(config.MODES, ", "), 0)
  end
  local conversation = project.conversation
  conversation.accepted = text
  conversation:configure({ permissionMode = text }, function(result)
    conversation.mode = text
    if result and conversation.working and not result.midTurn then
      project.view:say("_That holds from the next turn._")
    end
    if not conversation.id then -- else the session says so, to every editor
      project:show({ type = "session_configured", permissionMode = text })
    end
    project.view:show()
  end)
end

function commands.effort(project, text)
  local conversation = project.conversation
  if text ~= "" then
    return conversation:configure({ effort = text }, function()
      conversation.effort = text
      project.view:say(("_From the next turn the effort is %s._"):format(text))
    end)
  end
  local choice = project:with_agent({})
  project:request("agents/models", { agent = choice.agent or conversation.agent }, function(result)
    local model = vim.iter(result.models):find(function(each)
      return each.id == choice.model or not choice.model and each.default
    end) or vim.iter(result.models):find(function(each)
      return choice.model and each.id:find(choice.model, 1, true) -- it may be a short name
    end)
    if not model or #(model.efforts or {}) == 0 then
      return vim.notify("Harness: this model names no levels of effort.", vim.log.levels.WARN)
    end
    vim.schedule_wrap(vim.ui.select)(model.efforts, { prompt = "Effort" }, function(level)
      return level and commands.effort(project, level)
    end)
  end)
end

function commands.compact(project, text)
  project.conversation:request("session/compact", { instructions = text })
  project.view:show()
end

function commands.approve(project, text)
  project.conversation.accepted = text ~= "" and text or "ask"
  project.conversation:request("plan/approve", { permissionMode = text })
  project.view:show()
end

---Returns the request that the buffer shows.
---@param project harness.Project
---@param type? string the type that it must have
---@return table
local function pending(project, type)
  local request = project.requests[1]
  if not request or type and request.type ~= type then
    error("The agent is not waiting for that.", 0)
  end
  return request
end

---@param project harness.Project
---@param request table
---@param decision string
---@param message? string
local function decide(project, request, decision, message)
  project:request(
    "permission/respond",
    { sessionId = request.sessionId, permissionId = request.permissionId, decision = decision, message = message }
  )
end

function commands.allow(project)
  local request = pending(project, "permission_requested")
  slip.guard(project, "Allow this?", function()
    decide(project, request, "allow")
  end)
end

function commands.edit(project, text)
  local request = pending(project, "permission_requested")
  if not request.editable then
    error("This agent can't run a call that was edited: deny it, and say what to do instead.", 0)
  end
  local command = type(request.input.command) == "string" and request.input.command
  local function allow(edited)
    if not edited or vim.trim(edited) == "" then
      return
    end
    local ok, input = true, vim.tbl_extend("force", request.input, { command = edited })
    if not command then
      ok, input = pcall(vim.json.decode, edited)
    end
    if not ok then
      return vim.notify("Harness: that is not JSON, so nothing was allowed.", vim.log.levels.ERROR)
    end
    local params = { sessionId = request.sessionId, permissionId = request.permissionId, decision = "allow", input = input }
    project:request("permission/respond", params)
  end
  if text ~= "" then
    return allow(text)
  end
  vim.ui.input({ prompt = "Allow: ", default = command or vim.json.encode(request.input) }, allow)
end

function commands.always(project)
  local request = pending(project, "permission_requested")
  slip.guard(project, "Always allow this?", function()
    decide(project, request, "allow_always")
  end)
end

function commands.deny(project, text)
  local request = pending(project)
  if request.questionId then
    return project:request("question/respond", { sessionId = request.sessionId, questionId = request.questionId })
  end
  decide(project, request, "deny", text)
end

---Has the user choose one of a question's options or, where it takes several, one after another until they are done.
---@param question table
---@param chosen string[]
---@param on_done fun(answer: string[]?)
local function choose(question, chosen, on_done)
  local items = vim.tbl_filter(function(option)
    return not vim.list_contains(chosen, option)
  end, question.options)
  items[#items + 1] = #chosen > 0 and THAT_IS_ALL or nil
  local function format_item(item)
    return item == THAT_IS_ALL and "That is all: " .. table.concat(chosen, ", ") or describe.option(question, item)
  end
  vim.ui.select(items, { prompt = question.text, format_item = format_item }, function(item)
    if not item or item == THAT_IS_ALL then
      return on_done(item and chosen)
    end
    table.insert(chosen, item)
    if not question.multiple then
      return on_done(chosen)
    end
    choose(question, chosen, on_done)
  end)
end

function commands.answer(project, text)
  local request = pending(project, "question_requested")
  local answers = {}
  local function ask_next(answer)
    answers[#answers + 1] = answer
    local question = request.questions[#answers + 1]
    local function go_on(chosen)
      return (chosen or question.optional) and ask_next(chosen or {})
    end
    if not question then
      project:request("question/respond", { sessionId = request.sessionId, questionId = request.questionId, answers = answers })
    elseif #question.options == 0 then
      vim.ui.input({ prompt = question.text .. " " }, go_on)
    else
      choose(question, {}, go_on)
    end
  end
  ask_next(text ~= "" and text or nil)
end

function commands.stop(project)
  project.starting = nil
  project:control("stop")
  project.conversation:end_with("stop")
end

function commands.run(project, text)
  if text ~= "" and not text:match("^[1-9]%d*$") then
    error("run takes a number of iterations, not " .. text, 0)
  end
  local params = project:with_agent({ maxIterations = tonumber(text), budgetUsd = config.options.budget_usd })
  local choices = { "Carry on the interrupted run", "Start a new run" }
  project.starting = params
  project:request("status", {}, function(status)
    if project.starting ~= params then
      return
    elseif not status.interruptedRun then
      return project:request("run", params)
    end
    vim.schedule_wrap(vim.ui.select)(choices, { prompt = "The last run was interrupted" }, function(chosen)
      local resume = { resume = true, maxIterations = params.maxIterations }
      return chosen and project:request("run", chosen == choices[1] and resume or params)
    end)
  end)
  project.view:show()
end

function commands.step(project, text)
  project:request("step", project:with_agent({ taskId = text }))
  project.view:show()
end

for _, method in ipairs({ "pause", "resume" }) do
  commands[method] = function(project)
    project:control(method, function()
      vim.notify("Harness: no run is under way.", vim.log.levels.WARN)
    end)
  end
end

function commands.tasks(project)
  project:request("tasks/list", {}, function(result)
    project.titles = {}
    local lines = vim.tbl_map(function(task)
      project.titles[task.id] = task.title
      local level, findings = verification(task.verification)
      local remark = task.reason or level
      return ("%s. [%s] %s%s"):format(task.id, task.state, task.title, remark and " (" .. remark .. ")" or "") .. findings
    end, result.tasks)
    project.view:say(#lines > 0 and table.concat(lines, "\n") or "_There are no tasks._")
    project.view:show()
  end)
end

function commands.unblock(project, text)
  if text == "" then
    error("unblock takes a task's id: see :Harness tasks", 0)
  end
  local id, message = text:match("^(%S+)%s*(.*)$")
  local title = (project.titles or {})[id] -- an edit of the list may have given the number to another task since
  project:request("tasks/unblock", { taskId = id, title = title, message = message }, function()
    commands.tasks(project)
  end)
end

function commands.report(project, text)
  project:request("run/report", { runId = text }, function(result)
    View.split("markdown", result.markdown)
  end)
end

function commands.diff(project, text)
  local function show(result)
    if #result.changes == 0 then
      return project.view:say(("_That %s changed no files._"):format(text == "all" and "conversation" or "turn"))
    end
    View.split("diff", result.unified)
  end
  if text == "all" then
    return project.conversation:request("session/diff", { all = true }, show)
  end
  project:request_of_turn("session/diff", show)
end

for verb, done in pairs({ undo = "Undid", redo = "Redid" }) do
  commands[verb] = function(project, text)
    project:request_of_turn("session/" .. verb, function(result)
      if #result.changes > 0 or not result.message then
        project.view:say(("_%s the changes to %d file(s)._"):format(done, #result.changes))
      end
      if result.message then
        project.view:say(result.message)
      end
      vim.cmd("silent! checktime")
    end, paths_in(text))
  end
end

return commands
