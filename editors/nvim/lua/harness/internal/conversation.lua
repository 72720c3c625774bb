-- One session with an agent, opened at the first message and again after a crash.
local Daemon = require("harness.internal.daemon")
local bookmark = require("harness.internal.bookmark")
local config = require("harness.internal.config")
local describe = require("harness.internal.describe")
local extras = require("harness.internal.extras")
local report = require("harness.internal.report")
local tools = require("harness.internal.tools")

---@class harness.Conversation
---@field project harness.Project
---@field id? string
---@field daemon? harness.Daemon the one that has it open
---@field mode? string the permission mode that it will open with
---@field in_force? string the session's permission mode, which another editor may have chosen
---@field accepted? string the mode that this editor's user expects
---@field effort? string the one that it will open with
---@field commands? table[] the agent's own
---@field draft? string the message of a turn that was rewound
---@field turns { iteration: integer, prompt?: string }[] those that have been read, and can be rewound
---@field rewound_to? integer the earliest turn that a rewind has dropped
---@field gap? harness.Gap
---@field add_dirs? string[] the other folders that it will open with
---@field working? boolean
---@field began_turn? boolean the latest turn is one that this Neovim asked for
---@field turns_due integer how many that it has asked for have yet to begin
---@field last_stored integer the number of the last event from before it was opened
---@field agent? string that of the last turn
---@field model? string the one that was chosen when that turn began
---@field postponed { send: fun(), keep: fun() }[] messages that wait for another agent or model
---@field fresh? boolean the user asked for a new one, so no earlier one is taken up
---@field held? fun()[] what waits to learn whether there is an earlier one
---@field waiting? fun(id: string?)[] what waits for it to open
local Conversation = {}
Conversation.__index = Conversation

---@param project harness.Project
---@param fresh? boolean
---@return harness.Conversation
function Conversation.new(project, fresh)
  local fields = { project = project, fresh = fresh, turns = {}, postponed = {}, turns_due = 0, last_stored = 0 }
  return setmetatable(fields, Conversation)
end

---Holds back all that is asked of the conversation, until the result is called.
---@return fun()
function Conversation:hold()
  local held = {}
  self.held = held
  return function()
    self.held = nil
    for _, action in ipairs(held) do
      action()
    end
  end
end

---Acts once it is known whether there is a session to go on with.
---@param action fun()
function Conversation:when_known(action)
  self.project:connect()
  if self.held then
    table.insert(self.held, action)
  else
    action()
  end
end

---@return boolean
function Conversation:is_open()
  return self.daemon ~= nil and self.daemon == self.project.daemon
end

---Calls back with the session's id once it is open, or with nil if that is refused.
---@param callback fun(id: string?)
function Conversation:open(callback)
  if self:is_open() then
    return callback(self.id)
  elseif self.waiting then
    return table.insert(self.waiting, callback)
  end
  self.waiting = { callback }
  local function release(id)
    local waiting = self.waiting
    self.waiting = nil
    for _, each in ipairs(waiting) do
      each(id)
    end
  end
  local params = self.id and { resume = self.id }
    or self.project:with_agent({
      permissionMode = self.mode or config.options.permission_mode,
      effort = self.effort,
      addDirs = self.add_dirs,
    })
  extras.open(self.project, "session/open", params, function(opened)
    self.last_stored = opened.lastSeq
    self.id, self.daemon, self.in_force = opened.sessionId, self.project.daemon, opened.permissionMode
    if not params.resume then
      self.accepted = self.accepted or opened.permissionMode
    end
    if self == self.project.conversation then
      pcall(bookmark.write, self.project.cwd, self.id) -- without it, only the next Neovim starts afresh
    end
    release(self.id)
  end, function(err)
    if err.code then -- refused, so the next message starts afresh
      self.id = nil
    end
    release(nil)
  end)
end

---@param iteration integer that of the first turn to go
function Conversation:drop_turns(iteration)
  self.rewound_to = math.min(iteration, self.rewound_to or iteration)
  self.turns = vim.tbl_filter(function(turn)
    return turn.iteration < iteration
  end, self.turns)
end

---@param event table
function Conversation:track_turns(event)
  if event.type == "iteration_started" then
    table.insert(self.turns, { iteration = event.iteration })
  elseif event.type == "user_message" and #self.turns > 0 then
    self.turns[#self.turns].prompt = self.turns[#self.turns].prompt or event.text
  elseif event.type == "session_rewound" then
    self:drop_turns(event.iteration)
  end
end

---@param events table[] from before those that it has had
function Conversation:receive_earlier(events)
  local later, rewound_to = self.turns, self.rewound_to
  self.turns = {}
  for _, event in ipairs(events) do
    if event.sessionId == self.id then -- an inherited turn is another session's to take back
      self:track_turns(event)
    end
  end
  if rewound_to then
    self:drop_turns(rewound_to)
  end
  vim.list_extend(self.turns, later)
end

---@param more integer negative for those that have begun, or never will
function Conversation:expect_turns(more)
  self.turns_due = math.max(self.turns_due + more, 0)
end

---Reports whether the user has chosen another agent or model than the last turn's.
---@return boolean
function Conversation:has_other_choice()
  local choice = self.project.choice
  return choice ~= nil and (choice.agent ~= self.agent or (choice.model or self.model) ~= self.model)
end

---Sends the postponed messages, or else keeps them in the buffer as not sent.
---@param action "send"|"keep"
function Conversation:settle_postponed(action)
  local postponed = self.postponed
  self.postponed = {}
  for _, message in ipairs(postponed) do
    message[action]()
  end
end

---@param event table one of its session's
function Conversation:receive(event)
  self:track_turns(event)
  if event.type == "session_configured" then
    self.in_force = event.permissionMode
  elseif event.type == "iteration_started" then
    self.working, self.agent, self.model = true, event.agent, self.project:with_agent({}).model
    if not event.unprompted then -- else the agent goes on with the work of the turn before
      self.began_turn = self.turns_due > 0 and event.seq > self.last_stored
      self:expect_turns(self.began_turn and -1 or 0)
    end
  elseif event.type == "message_returned" and not self.working then
    self:expect_turns(-1)
  elseif event.callId then
    tools.receive(self, event)
  elseif event.type == "iteration_finished" then
    self.working = false
    self:settle_postponed(event.status == "cancelled" and "keep" or "send")
  elseif event.type == "commands_updated" then
    self.commands = event.commands
  elseif event.type == "context_updated" and not event.parentToolId then
    self.project.view:set_status(describe.context(event))
  elseif event.type == "session_rewound" then
    self.project.view:set_status(nil)
  end
end

---Sends a request to the session, of which there must be one by now.
---@param method string
---@param params table
---@param on_result? fun(result: table)
function Conversation:request(method, params, on_result)
  self:when_known(function()
    if not self.id and not self.waiting then
      return report("There has been no turn yet.")
    end
    self:open(function(id)
      local turns = id and method == "plan/approve" and 1 or 0
      self:expect_turns(turns)
      return id and self.project:request(method, vim.tbl_extend("force", params, { sessionId = id }), on_result, function()
        self:expect_turns(-turns)
      end)
    end)
  end)
end

---Reports, once, that the session allows more than this editor's user has chosen.
---@return boolean
function Conversation:warns_of_mode()
  local expected = self.accepted or config.options.permission_mode or "ask"
  -- The mode "default", of an agent that can't ask, is nobody's choice and has the index -1.
  if vim.fn.index(config.MODES, self.in_force) <= vim.fn.index(config.MODES, expected) then
    return false
  end
  self.accepted = self.in_force
  local warning = "**This conversation's mode is %s, not %s.** Send it again to go on so, or use `:Harness mode` or `clear`."
  self.project.view:say(warning:format(self.in_force, expected))
  return true
end

---Takes a turn or, if one is under way, steers it. Words that may never reach the agent are kept in the buffer.
---@param text string
---@param attachments? table[]
---@param wanted? { schema: table, on_done: harness.Callback } an answer in JSON, which only a turn of its own can give
function Conversation:say(text, attachments, wanted)
  local project = self.project
  local on_done = wanted and wanted.on_done or function() end
  local function keep(label)
    project.view:say(("_%s:_\n%s"):format(label, describe.events.user_message({ text = text })))
  end
  local function steer(id)
    project:request("session/steer", { sessionId = id, text = text, attachments = attachments }, function(result)
      self:expect_turns(result.queued and 0 or -1)
    end, function()
      self:expect_turns(-1)
      keep("Not sent")
    end)
  end
  local function step(id, again, waited)
    if not id or self:warns_of_mode() then
      on_done({ message = "The message was not sent." })
      return keep("Not sent")
    end
    local params = { sessionId = id, prompt = text, attachments = attachments, outputSchema = wanted and wanted.schema }
    self:expect_turns(1)
    project:request("step", project:with_agent(params), function(result)
      on_done(nil, result)
    end, function(err)
      local may_wait = err.code == Daemon.BUSY and not wanted
      if may_wait and (self.working or waited) and self:has_other_choice() then -- a steer can't name an agent or a model
        self:expect_turns(-1)
        table.insert(self.postponed, {
          send = function()
            step(id, again, true)
          end,
          keep = function()
            keep("Not sent")
          end,
        })
        if not waited then
          keep(("Goes to %s after this turn"):format(project.choice.agent))
        end
        return true
      elseif may_wait then
        steer(id)
        return true
      end
      self:expect_turns(-1)
      if err.code == Daemon.NO_SESSION and not again then -- another editor has closed it
        self.daemon = nil
        self:open(function(reopened)
          step(reopened, true)
        end)
        return true
      end
      on_done(err)
      keep(err.code and "Not sent" or "Not answered")
    end)
  end
  self:when_known(function()
    self:open(step)
  end)
end

---Sends a request to the session if it is open or opening, after the messages that wait for it.
---@param method string
function Conversation:end_with(method)
  self:settle_postponed("keep")
  self:when_known(function()
    local daemon = self.project.daemon
    if self:is_open() or self.waiting or daemon and daemon.followed[self.id] then
      self:open(function(id)
        return id and self.project:request(method, { sessionId = id }, nil, function(err)
          return err.code == Daemon.NO_SESSION
        end)
      end)
    end
  end)
end

---Changes settings of the session, if there is one, and then calls back.
---@param settings table
---@param on_done? fun(result?: table)
function Conversation:configure(settings, on_done)
  self:when_known(function()
    if not self.id and not self.waiting then
      return on_done and on_done()
    end
    self:request("session/configure", settings, on_done)
  end)
end

return Conversation
