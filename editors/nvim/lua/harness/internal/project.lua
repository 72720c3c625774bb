-- A folder's daemon, conversation and buffer.
local Conversation = require("harness.internal.conversation")
local Daemon = require("harness.internal.daemon")
local Transcript = require("harness.internal.transcript")
local View = require("harness.internal.view")
local bookmark = require("harness.internal.bookmark")
local config = require("harness.internal.config")
local host = require("harness.internal.host")
local refusal = require("harness.internal.refusal")
local report = require("harness.internal.report")

local MAY_HAVE_WRITTEN = { tool_finished = true, iteration_finished = true, turn_undone = true, turn_redone = true }

---@class harness.Project
---@field cwd string
---@field view harness.View
---@field transcript harness.Transcript
---@field reloading? boolean
---@field conversation harness.Conversation
---@field daemon? harness.Daemon
---@field choice? { agent: string, model?: string } what :Harness agent chose
---@field requests table[] unanswered approvals and questions; only the first is shown, and only it can be answered
---@field orphans table[] the requests of a daemon that has died, which its host may still have
---@field seen table<string, integer> the number of each session's last event
---@field ignored table<string, true> the params that the user has been warned of
---@field titles? table<string, string> each task's title by its id, as :Harness tasks last showed them
---@field run_id? string the run under way
---@field starting? table the params of a run that is about to be sent, unless a stop comes first
---@field last_turn? { sessionId: string, iteration: integer }
local Project = {}
Project.__index = Project

---@param cwd string
---@param keys table<string, string>
---@return harness.Project
function Project.new(cwd, keys)
  local view = View.new("harness://" .. cwd, keys)
  local self = setmetatable({ cwd = cwd, view = view, requests = {}, orphans = {}, seen = {}, ignored = {} }, Project)
  self.transcript, self.conversation = Transcript.new(view), Conversation.new(self)
  return self
end

---Adds the chosen agent and model to a request's params.
---@param params table
---@return table
function Project:with_agent(params)
  local choice = self.choice or config.options
  return vim.tbl_extend("force", params, { agent = choice.agent, model = choice.model })
end

---Puts the conversation away, and begins another or goes on with a stored one.
---@param session? { sessionId: string, lastSeq: integer, title?: string }
function Project:switch_to(session)
  self.conversation:end_with("session/close")
  self.conversation = Conversation.new(self, true)
  pcall(bookmark.write, self.cwd, session and session.sessionId) -- without it, the next Neovim shows the old one
  self.view:set_status(nil)
  self.view:say("# " .. (session and (session.title or "Another conversation") or "New conversation"))
  if session then
    self.seen[session.sessionId], self.daemon.followed[session.sessionId] = nil, nil
    host.take_up(self, session, self.conversation:hold())
    self.view:show()
  end
end

---Starts the daemon if there is none, and returns why not if that fails.
---@return string?
function Project:connect()
  if self.daemon then
    return nil
  end
  local failure
  self.daemon, failure = Daemon.start(self.cwd, function(event)
    self:receive(event)
  end, function(reason)
    self.daemon, self.run_id, self.orphans, self.requests = nil, nil, self.requests, {}
    self.conversation.began_turn, self.conversation.turns_due = false, 0
    self.conversation:settle_postponed("keep")
    self.view:say(("_%s. The next command starts it again._"):format((reason:gsub("%.$", ""))))
  end)
  if self.daemon then
    host.rejoin(self)
  end
  return failure
end

---Says, once for each, which parts of a request had no effect.
---@param names string[]
function Project:warn_of_ignored(names)
  for _, name in ipairs(names) do
    if not self.ignored[name] then
      self.ignored[name] = true
      local warning = "Harness: the daemon ignored %s, so that had no effect. It may be of another release than this plugin."
      vim.notify(warning:format(name), vim.log.levels.WARN)
    end
  end
end

---Sends a request, starting the daemon if need be. A failure is shown to the user, unless on_error takes it.
---@param method string
---@param params table
---@param on_result? fun(result: table)
---@param on_error? fun(err: harness.Error): boolean? returns true if it dealt with the error
function Project:request(method, params, on_result, on_error)
  local function settle(err, result)
    self:warn_of_ignored(result and result.ignoredParams or {})
    if err and not (on_error and on_error(err)) then
      report(refusal(err))
    elseif result and on_result then
      on_result(result)
    end
  end
  local failure = self:connect()
  if failure then
    return settle({ message = failure })
  end
  self.daemon:request(method, params, settle)
end

---Stops, pauses or resumes the folder's run, whoever started it.
---@param method string
---@param on_none? fun() called if there is none
function Project:control(method, on_none)
  self:request(method, {}, function(own)
    if own.stopped or own.runId then
      return
    end
    self:request("status", {}, function(status)
      if status.run and status.run.sessionId ~= status.sessionId then
        self:request(method, { runId = status.run.runId })
      elseif on_none then
        on_none()
      end
    end)
  end)
end

---Sends a request about the last turn. If its session has been closed since, it is opened for that long.
---@param method string
---@param on_result fun(result: table)
---@param paths? string[] only these files
function Project:request_of_turn(method, on_result, paths)
  local turn = vim.tbl_extend("force", self.last_turn or error("There has been no turn yet.", 0), { paths = paths })
  local function close()
    self:request("session/close", { sessionId = turn.sessionId })
  end
  self:request(method, turn, on_result, function(err)
    if err.code ~= Daemon.NO_SESSION then
      return false
    elseif turn.sessionId == self.conversation.id then
      self.conversation:open(function(id)
        return id and self:request(method, turn, on_result)
      end)
      return true
    end
    self:request("session/open", { resume = turn.sessionId }, function()
      self:request(method, turn, function(result)
        close()
        on_result(result)
      end, close)
    end)
    return true
  end)
end

---@param event table
function Project:show(event)
  local is_task_prompt = event.type == "user_message" and event.sessionId ~= self.conversation.id
  if not is_task_prompt then
    self.transcript:add(event)
  end
end

---Has the buffers take up what the agent wrote to their files: once, for all the events that come together.
function Project:reload_buffers()
  if not self.reloading then
    self.reloading = true
    vim.schedule(function()
      self.reloading = nil
      vim.cmd("silent! checktime")
    end)
  end
end

---Shows one request at a time, so that an answer goes to the one that the user has just read.
---@param event table a request, or the resolution of one
function Project:queue(event)
  local first = self.requests[1]
  if vim.endswith(event.type, "_requested") then
    table.insert(self.requests, event)
  else
    self.requests = vim.tbl_filter(function(request)
      return (request.permissionId or request.questionId) ~= (event.permissionId or event.questionId)
    end, self.requests)
  end
  if self.requests[1] == first then
    return
  elseif first then
    self:show(event)
  end
  if self.requests[1] then
    self:show(self.requests[1])
    self.view:show()
  end
end

---@param event table
function Project:receive(event)
  if event.seq then
    self.seen[event.sessionId], self.daemon.followed[event.sessionId] = event.seq, true
  end
  if event.type == "iteration_started" then
    self.last_turn = { sessionId = event.sessionId, iteration = event.iteration }
  elseif event.type == "other_run_started" then
    host.follow_run(self)
  elseif event.type == "run_started" or event.type == "run_stopped" then
    self.run_id = event.type == "run_started" and event.runId or nil
  end
  if event.sessionId and event.sessionId == self.conversation.id then
    self.conversation:receive(event)
  end
  if event.permissionId or event.questionId then
    self:queue(event)
  else
    self:show(event)
  end
  if MAY_HAVE_WRITTEN[event.type] then
    self:reload_buffers()
  end
  vim.api.nvim_exec_autocmds("User", { pattern = "HarnessEvent", data = event, modeline = false })
end

return Project
