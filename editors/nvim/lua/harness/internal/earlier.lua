-- Reads a stored conversation backwards, a page of whole turns at a time.
local Transcript = require("harness.internal.transcript")

local PAGE_EVENTS = 1000 -- besides the rest of the turn in which the page would begin
local LAST = 2 ^ 31

---@alias harness.Place { sessionId: string, inherited: boolean, beforeSeq: integer } where the unread events end
---@alias harness.Gap { rest?: harness.Place, paragraph?: harness.Paragraph, reading?: boolean } stands for them in the buffer

local M = {}

---Calls back with events. If they can't be read there are none, and the user is told why.
---@param project harness.Project
---@param place harness.Place
---@param params table
---@param callback fun(events: table[])
local function read(project, place, params, callback)
  project:request("session/events", vim.tbl_extend("force", place, params), function(result)
    callback(result.events)
  end, function()
    callback({})
  end)
end

---Calls back with the number after which the page that ends at a place begins, which is 0 if it has the first turn.
---@param project harness.Project
---@param place harness.Place
---@param callback fun(after_seq: integer)
function M.page_start(project, place, callback)
  read(project, place, { limit = 1 }, function(last)
    if not last[1] or last[1].seq <= PAGE_EVENTS then
      return callback(0)
    end
    local before = last[1].seq - PAGE_EVENTS + 1
    read(project, place, { beforeSeq = before, limit = 2, types = { "iteration_started" } }, function(starts)
      callback(starts[2] and starts[2].seq - 1 or 0)
    end)
  end)
end

---Calls back with the page that ends at a place and then the later events, and with where the page before it ends.
---@param project harness.Project
---@param place harness.Place
---@param later table[]
---@param callback fun(events: table[], rest: harness.Place?)
local function read_page(project, place, later, callback)
  M.page_start(project, place, function(after_seq)
    local function go_back(before_seq)
      read(project, place, { afterSeq = after_seq, beforeSeq = before_seq }, function(events)
        if events[1] then
          later = vim.list_extend(events, later)
          go_back(events[1].seq)
        elseif after_seq > 0 then
          callback(later, vim.tbl_extend("force", place, { beforeSeq = after_seq + 1 }))
        elseif place.inherited then
          callback(later, nil)
        else -- a fork or an import has a history from before its own first event
          read_page(project, { sessionId = place.sessionId, inherited = true, beforeSeq = LAST }, later, callback)
        end
      end)
    end
    go_back(place.beforeSeq)
  end)
end

---@param project harness.Project
---@param gap harness.Gap
local function mark(project, gap)
  if gap.rest and not gap.paragraph then
    gap.paragraph = project.view:say("_There are earlier turns:_ `:Harness earlier`")
  elseif not gap.rest and gap.paragraph then
    project.view:rewrite(gap.paragraph, "_The conversation begins here._")
  end
end

---Puts the page before those that are shown into the buffer, and then calls back.
---@param project harness.Project
---@param conversation harness.Conversation
---@param on_done? fun()
function M.show(project, conversation, on_done)
  local gap = conversation.gap
  gap.reading = true
  read_page(project, gap.rest, {}, function(events, rest)
    gap.rest, gap.reading = rest, nil
    mark(project, gap)
    local transcript = Transcript.new(project.view, gap.paragraph)
    for _, event in ipairs(events) do
      if not event.permissionId and not event.questionId and event.type ~= "plan_proposed" then -- none waits any more
        transcript:add(event)
      end
    end
    conversation:receive_earlier(events)
    return on_done and on_done()
  end)
end

---Begins a conversation's history in the buffer, for its events after a number to follow, and then calls back.
---@param project harness.Project
---@param conversation harness.Conversation
---@param after_seq integer
---@param on_done fun()
function M.begin(project, conversation, after_seq, on_done)
  conversation.gap = { rest = { sessionId = conversation.id, inherited = false, beforeSeq = after_seq + 1 } }
  if after_seq == 0 then
    return M.show(project, conversation, on_done)
  end
  mark(project, conversation.gap)
  on_done()
end

return M
