-- Puts each event in its place in the buffer: a worker's under its task, and a command's output under the command.
local describe = require("harness.internal.describe")

local OUTPUT_KEPT = 8000

---@class harness.Speaker a session, or one of a run's workers
---@field last? harness.Paragraph behind which a worker's next one goes
---@field message? { id: string, paragraph: harness.Paragraph } the text that is being written
---@field plan? harness.Paragraph its list of things to do
---@field asked? string the call of its latest request
---@field calls table<string, { started: table, paragraph: harness.Paragraph, output?: string }> those under way

---@class harness.Transcript
---@field view harness.View
---@field last? harness.Paragraph behind which the next one goes, if that is not at the end of the buffer
---@field speakers table<string, harness.Speaker>
local Transcript = {}
Transcript.__index = Transcript

---@param view harness.View
---@param after? harness.Paragraph
---@return harness.Transcript
function Transcript.new(view, after)
  return setmetatable({ view = view, last = after, speakers = {} }, Transcript)
end

---@param event table
---@return harness.Speaker
function Transcript:speaker_of(event)
  local key = ("%s %s"):format(event.sessionId, event.worker)
  if not self.speakers[key] or event.type == "iteration_started" then
    self.speakers[key] = { calls = {} }
  end
  return self.speakers[key]
end

---@param event table
function Transcript:add(event)
  local view, speaker = self.view, self:speaker_of(event)
  local function say(text)
    speaker.message = nil
    if event.permissionId or event.questionId then -- a request must be seen, so it goes at the end
      return view:say(text)
    end
    speaker.last = view:say(text, self.last or event.worker and speaker.last)
    self.last = self.last and speaker.last
    return speaker.last
  end
  local message = speaker.message and speaker.message.id == event.messageId and speaker.message.paragraph or nil
  local call = speaker.calls[event.toolId or speaker.asked]
  if event.type == "permission_requested" then
    speaker.asked = event.toolId
  elseif event.type == "permission_resolved" and call and event.input and call.started.command then -- the user has edited it
    call.started = vim.tbl_extend("force", call.started, { command = event.input.command })
    view:rewrite(call.paragraph, describe.call(call.started))
  end
  if event.type == "text_delta" then
    if not event.parentToolId and not view:extend(message, event.text) then
      local paragraph = say(event.text)
      speaker.message = { id = event.messageId, paragraph = paragraph }
    end
  elseif event.type == "message_abandoned" and message then
    view:rewrite(message, "")
  elseif event.type == "plan_updated" and speaker.plan then
    view:rewrite(speaker.plan, describe.plan(event))
  elseif event.type == "plan_updated" then
    speaker.plan = say(describe.plan(event))
  elseif event.type == "tool_started" then
    speaker.calls[event.toolId] = { started = event, paragraph = say(describe.call(event)) }
  elseif event.type == "tool_output" and call then
    call.output = ((call.output or "") .. event.text):sub(-OUTPUT_KEPT)
    view:rewrite(call.paragraph, describe.call(call.started, call))
  elseif event.type == "tool_finished" and call then
    view:rewrite(call.paragraph, describe.call(call.started, event))
    speaker.calls[event.toolId] = nil
  else
    local text = describe.events[event.type] and describe.events[event.type](event)
    return text and say(text)
  end
end

return Transcript
