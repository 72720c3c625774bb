-- One session with an agent, opened at the first message and again after a crash.
local Daemon = require("harness.internal.daemon")
local config = require("harness.internal.config")
local describe = require("harness.internal.describe")

---@class harness.Conversation
---@field project harness.Project
---@field id? string
---@field daemon? harness.Daemon the one that has it open
---@field mode? string the permission mode that it will open with
---@field waiting? fun(id: string?)[] what waits for it to open
local Conversation = {}
Conversation.__index = Conversation

---@param project harness.Project
---@return harness.Conversation
function Conversation.new(project)
  return setmetatable({ project = project }, Conversation)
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
    or self.project:with_agent({ permissionMode = self.mode or config.options.permission_mode })
  self.project:request("session/open", params, function(opened)
    self.id, self.daemon = opened.sessionId, self.project.daemon
    release(self.id)
  end, function(err)
    if err.code then -- refused, so the next message starts afresh
      self.id = nil
    end
    release(nil)
  end)
end

---Takes a turn or, if one is under way, steers it. Words that may never reach the agent are kept in the buffer.
---@param text string
---@param attachments? table[]
function Conversation:say(text, attachments)
  local project = self.project
  local function keep(label)
    project.view:say(("_%s:_\n%s"):format(label, describe.user_message({ text = text })))
  end
  local function steer(id)
    project:request("session/steer", { sessionId = id, text = text, attachments = attachments }, function(result)
      if result.queued then
        keep("Goes after this turn")
      end
    end, function()
      keep("Not sent")
    end)
  end
  self:open(function(id)
    if not id then
      return keep("Not sent")
    end
    project:request("step", project:with_agent({ sessionId = id, prompt = text, attachments = attachments }), nil, function(err)
      if err.code == Daemon.BUSY then
        steer(id)
        return true
      end
      keep(err.code and "Not sent" or "Not answered")
    end)
  end)
end

---Sends a request to the session if it is open or opening, after the messages that wait for it.
---@param method string
function Conversation:end_with(method)
  if self:is_open() or self.waiting then
    self:open(function(id)
      return id and self.project:request(method, { sessionId = id })
    end)
  end
end

---Changes settings of the session, if there is one, and then calls back.
---@param settings table
---@param on_done? fun()
function Conversation:configure(settings, on_done)
  if not self.id and not self.waiting then
    return on_done and on_done()
  end
  self:open(function(id)
    return id and self.project:request("session/configure", vim.tbl_extend("force", settings, { sessionId = id }), on_done)
  end)
end

return Conversation
