<?xml version="1.0" encoding="utf-8"?>
<FrameLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Item">
    <LinearLayout style="@style/Column.Card">
        <Switch android:id="@+id/away" style="@style/Text.Strong" android:minHeight="48dp" />
        <TextView style="@style/Text.Muted" android:text="@string/away_detail" />
    </LinearLayout>
</FrameLayout>
