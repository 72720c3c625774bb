-- The buffer's keys a and A allow a call, but a Vim user also presses them out of habit, to append.
-- They are mapped to the same commands that can be typed out, so the last key tells the two apart.
local slip = {}

local last_key = nil
vim.on_key(function(_, typed)
  last_key = typed
end, vim.api.nvim_create_namespace("harness.slip"))

---Calls act, but asks first if the command came from one of those keys.
---The answer needs Enter, so that no sentence typed after a slip can give it.
---@param project harness.Project
---@param question string
---@param act fun()
function slip.guard(project, question, act)
  local key = last_key
  last_key = nil
  if key ~= "a" and key ~= "A" or vim.api.nvim_get_current_buf() ~= project.view.buffer then
    return act()
  end
  vim.ui.input({ prompt = question .. " (y, then Enter) " }, function(typed)
    local answer = vim.trim(typed or ""):lower()
    if answer == "y" or answer == "yes" then
      act()
    elseif not vim.list_contains({ "", "n", "no" }, answer) then
      project.conversation.draft = typed
      vim.notify("Harness: nothing was allowed. Press i to send your words.", vim.log.levels.WARN)
    end
  end)
end

return slip
