-- The buffer into which a project's events stream.

---@class harness.View
---@field name string
---@field keys table<string, string>
---@field buffer? integer
---@field message? { id: string, row: integer } the text that is being written, and where it starts
local View = {}
View.__index = View

---@param name string
---@param keys table<string, string> normal-mode mappings of the buffer
---@return harness.View
function View.new(name, keys)
  return setmetatable({ name = name, keys = keys }, View)
end

---Makes a buffer for an agent's text: no file, no undo, and no modelines to obey.
---@param filetype string
---@return integer
local function scratch(filetype)
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.bo[buffer].modeline, vim.bo[buffer].undolevels, vim.bo[buffer].filetype = false, -1, filetype
  return buffer
end

---Shows text in a window of its own, below.
---@param filetype string
---@param text string
function View.split(filetype, text)
  local buffer = scratch(filetype)
  vim.api.nvim_buf_set_lines(buffer, 0, -1, true, vim.split(text, "\n"))
  vim.bo[buffer].bufhidden, vim.bo[buffer].modifiable = "wipe", false
  vim.api.nvim_open_win(buffer, true, { split = "below" })
end

---@return integer
function View:ensure()
  if self.buffer and vim.api.nvim_buf_is_loaded(self.buffer) then
    return self.buffer
  elseif self.buffer and vim.api.nvim_buf_is_valid(self.buffer) then
    vim.api.nvim_buf_delete(self.buffer, { force = true }) -- :bdelete leaves the name taken
  end
  self.buffer, self.message = scratch("markdown"), nil
  vim.api.nvim_buf_set_name(self.buffer, self.name)
  vim.bo[self.buffer].modifiable = false
  for key, action in pairs(self.keys) do
    vim.keymap.set("n", key, action, { buffer = self.buffer, nowait = true })
  end
  return self.buffer
end

---Shows the buffer beside the current window, which keeps the cursor.
function View:show()
  local buffer = self:ensure()
  if vim.fn.bufwinid(buffer) == -1 then
    local window = vim.api.nvim_open_win(buffer, false, { split = "right", win = -1 })
    vim.wo[window].wrap, vim.wo[window].linebreak, vim.wo[window].number = true, true, false
    vim.api.nvim_win_set_cursor(window, { vim.api.nvim_buf_line_count(buffer), 0 })
  end
end

---Replaces the lines from row (counted from 0) on. Windows whose cursor was on the last line follow.
---@param row integer
---@param text string
function View:replace_from(row, text)
  local buffer = self:ensure()
  local following = vim.tbl_filter(function(window)
    return vim.api.nvim_win_get_cursor(window)[1] == vim.api.nvim_buf_line_count(buffer)
  end, vim.fn.win_findbuf(buffer))
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_set_lines(buffer, row, -1, false, vim.split(text, "\r?\n"))
  vim.bo[buffer].modifiable = false
  for _, window in ipairs(following) do
    vim.api.nvim_win_set_cursor(window, { vim.api.nvim_buf_line_count(buffer), 0 })
  end
end

---Adds a paragraph, and returns its row.
---@param text string
---@return integer
function View:say(text)
  local buffer = self:ensure()
  local rows = vim.api.nvim_buf_line_count(buffer)
  self.message = nil
  if rows == 1 and vim.api.nvim_buf_get_lines(buffer, 0, 1, true)[1] == "" then
    self:replace_from(0, text)
    return 0
  end
  self:replace_from(rows, "\n" .. text)
  return rows + 1
end

---Adds a piece of a message.
---@param id string
---@param text string
function View:stream(id, text)
  local buffer = self:ensure()
  if self.message and self.message.id == id then
    local last = vim.api.nvim_buf_line_count(buffer) - 1
    self:replace_from(last, vim.api.nvim_buf_get_lines(buffer, last, -1, true)[1] .. text)
  else
    local row = self:say(text)
    self.message = { id = id, row = row }
  end
end

---Takes back a message that the agent starts again.
---@param id string
function View:abandon(id)
  if self.message and self.message.id == id then
    self:replace_from(self.message.row, "")
  else
    self:say("_The agent lost its connection, and starts its message again._")
  end
  self.message = nil
end

return View
