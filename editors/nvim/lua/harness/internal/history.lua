-- The words after :Harness that move among conversations, and back within one.
local config = require("harness.internal.config")
local earlier = require("harness.internal.earlier")
local extras = require("harness.internal.extras")
local paths_in = require("harness.internal.paths_in")

---@type table<string, harness.Command>
local commands = {}

---Offers a list. It is scheduled, since no event is read while a prompt is open in a reply's callback.
---@param items table[]
---@param prompt string
---@param format_item fun(item: table): string
---@param on_choice fun(item: table)
local function offer(items, prompt, format_item, on_choice)
  if #items == 0 then
    return vim.notify("Harness: there is none to choose from.", vim.log.levels.WARN)
  end
  local function on_one_line(item)
    return vim.fn.strcharpart(format_item(item):gsub("%s+", " "), 0, 200)
  end
  vim.schedule_wrap(vim.ui.select)(items, { prompt = prompt, format_item = on_one_line }, function(item)
    return item and on_choice(item)
  end)
end

---@param project harness.Project
---@param opened table the reply that opened it
---@param title string
local function switch_to_new(project, opened, title)
  project:switch_to(vim.tbl_extend("force", opened, { title = title }))
  project.conversation.daemon, project.conversation.in_force = project.daemon, opened.permissionMode
end

function commands.clear(project, text)
  local folders = vim.tbl_map(vim.fs.normalize, paths_in(text) or {})
  project:switch_to(nil)
  if #folders > 0 then
    project.conversation.add_dirs = folders
    project.view:say(("_In it the agent may also work in %s._"):format(table.concat(folders, ", ")))
  end
end

function commands.earlier(project)
  local conversation = project.conversation
  conversation:when_known(function()
    local gap = conversation.gap or {}
    if not gap.rest then
      vim.notify("Harness: there are no earlier turns.", vim.log.levels.WARN)
    elseif not gap.reading then
      earlier.show(project, conversation)
    end
  end)
  project.view:show()
end

function commands.history(project, text)
  project:request("session/list", { cwd = project.cwd, query = text }, function(result)
    local others = vim.tbl_filter(function(session)
      return session.title ~= "" and session.agent ~= "" and session.sessionId ~= project.conversation.id
    end, result.sessions)
    offer(others, "Conversation to resume", function(session)
      local about = session.parentId and "a fork, " .. session.agent or session.agent
      return ("%s (%s, %s) %s"):format(session.title, about, session.updatedAt:sub(1, 10), session.match or "")
    end, function(session)
      project:switch_to(session)
    end)
  end)
end

function commands.rename(project, text)
  project.conversation:request("session/rename", { title = text }, function()
    project.view:say(("_The title is now: %s_"):format(text))
  end)
end

function commands.fork(project)
  local conversation = project.conversation
  conversation:when_known(function()
    if not conversation.id or conversation.working then
      return vim.notify("Harness: a conversation can be copied after one of its turns.", vim.log.levels.WARN)
    end
    extras.open(project, "session/open", { resume = conversation.id, fork = true }, function(opened)
      switch_to_new(project, opened, "A copy of the conversation")
    end)
  end)
end

function commands.import(project, text)
  local agent = text ~= "" and text or project:with_agent({}).agent or error("import takes an agent, such as claude", 0)
  project:request("agents/conversations", { agent = agent }, function(result)
    offer(result.conversations, "Conversation to go on with", function(found)
      return ("%s (%s)"):format(found.title, found.updatedAt:sub(1, 10))
    end, function(found)
      local params = { agent = agent, agentSessionId = found.agentSessionId, permissionMode = config.options.permission_mode }
      extras.open(project, "session/import", params, function(opened)
        switch_to_new(project, opened, found.title)
      end)
    end)
  end)
end

function commands.rewind(project, text)
  if text ~= "" and text ~= "keep" then
    error("rewind takes nothing, or keep, which leaves the files as they are", 0)
  end
  local conversation = project.conversation
  offer(vim.iter(vim.deepcopy(conversation.turns)):rev():totable(), "Go back to before", function(turn)
    return ("%s (turn %d)"):format(turn.prompt or "The agent's own turn", turn.iteration)
  end, function(turn)
    conversation:request("session/rewind", { iteration = turn.iteration, files = text == "" }, function(result)
      conversation.draft = result.prompt
      local news = ("_%d file(s) were taken back, and `:Harness ask` offers that message again._"):format(#result.changes)
      project.view:say(vim.trim(news .. " " .. (result.message or "")))
    end)
  end)
end

return commands
