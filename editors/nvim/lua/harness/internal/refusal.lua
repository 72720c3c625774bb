-- The daemon's refusals begin with the field at fault, and point to methods. A user knows neither.
local INVALID_PARAMS = -32602
local COMMANDS = { ["session/diff"] = ":Harness diff", ["tasks/list"] = ":Harness tasks", ["agents/list"] = ":Harness agent" }

---@param err harness.Error
---@return string
return function(err)
  local field, rest = err.message:match("^(%l%a*)[%d%[%]]*: (.*)")
  if field == "permissionId" or field == "questionId" then
    return "that request has been answered already, or its turn has ended"
  elseif err.message:find("already has a step or a run", 1, true) then
    return "the agent is still at work: wait for it, or use :Harness stop"
  elseif field == "systemPrompt" and rest:find("has no such option") then
    return rest:match("%S+") .. " can't be given this conversation's system prompt: start another with :Harness clear"
  end
  local text = err.code == INVALID_PARAMS and rest or err.message
  return (text:gsub("with files false", "with :Harness rewind keep"):gsub("%l+/%l+", COMMANDS))
end
